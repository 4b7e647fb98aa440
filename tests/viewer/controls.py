"""Using a page as someone does who has only a keyboard, or a small screen."""

PHONE = {"width": 340, "height": 640}
MARKUP = "\"'><img src=x onerror=window.ran=1>"
_WORDS_OF_FOCUSED = "(it => (it.labels?.[0] ?? it).innerText)(document.activeElement)"


async def tab_to(you, control, key="Tab"):
    """Press Tab until a control has the focus, which must then be on the screen.

    The control is a locator, or the first words of its text or label.
    """
    for _ in range(80):
        await you.page.keyboard.press(key)
        if await _has_focus(you, control):
            box = await you.page.evaluate("document.activeElement.getBoundingClientRect().toJSON()")
            assert 0 <= box["left"] <= box["right"] <= you.page.viewport_size["width"]
            return
    raise AssertionError(f"The keyboard does not reach {control}")


async def enter(you, control=None):
    """Follow a link or send a form by the keyboard, and check the page that comes."""
    if control:
        await tab_to(you, control)
    async with you.page.expect_navigation():
        await you.page.keyboard.press("Enter")
    await assert_fits_and_is_text(you)


async def unfold(you, selector):
    await tab_to(you, you.page.locator(f"{selector} summary").first)
    await you.page.keyboard.press("Enter")


async def type_over(you, text):
    await you.page.keyboard.press("ControlOrMeta+a")
    await you.page.keyboard.insert_text(text)


async def assert_fits_and_is_text(you):
    """The page is no wider than the screen, and no user's text in it became an element."""
    width, images = await you.page.evaluate(
        "[document.documentElement.scrollWidth, document.querySelectorAll('[onerror]').length]"
    )
    assert (width, images) == (you.page.viewport_size["width"], 0), you.page.url


async def _has_focus(you, control):
    if isinstance(control, str):
        words = await you.page.evaluate(_WORDS_OF_FOCUSED)
        return " ".join(words.split()).startswith(control)
    return await control.evaluate("it => it === document.activeElement")
