"""Using a page as someone does who has no mouse, or a small screen."""

PHONE = {"width": 340, "height": 640}
_FOCUSED = "(it => (it.labels?.[0] ?? it).innerText.trim())(document.activeElement)"


async def tab_to(you, start, key="Tab"):
    """Press Tab until the focus is on a control whose words start like this. It must be in view, and not too wide."""
    for _ in range(80):
        await you.page.keyboard.press(key)
        if (await you.page.evaluate(_FOCUSED)).startswith(start):
            return await check_width(you)
    raise AssertionError(f"The keyboard does not reach {start}")


async def enter(you, start=None):
    """Follow a link or send a form by the keyboard."""
    if start:
        await tab_to(you, start)
    async with you.page.expect_navigation():
        await you.page.keyboard.press("Enter")
    await check_width(you)


async def type_over(you, text):
    await you.page.keyboard.press("ControlOrMeta+a")
    await you.page.keyboard.insert_text(text)


async def check_width(you):
    assert await you.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), you.page.url
