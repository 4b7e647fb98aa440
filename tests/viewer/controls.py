"""Using a page as someone does who has only a keyboard, or a small screen."""

PHONE = {"width": 340, "height": 640}
MARKUP = "\"'><img src=x onerror=window.ran=1>"


async def tab_to(you, control):
    """Press Tab until a control has the focus, which must then be on the screen."""
    wanted = await control.element_handle()
    for _ in range(80):
        await you.page.keyboard.press("Tab")
        if await wanted.evaluate("it => it === document.activeElement"):
            box = await wanted.bounding_box()
            assert 0 <= box["x"] <= box["x"] + box["width"] <= you.page.viewport_size["width"]
            return
    raise AssertionError(f"Tab does not reach {control}")


async def enter(you, name, role="link"):
    """Follow a link or send a form, by the keyboard."""
    await tab_to(you, you.page.get_by_role(role, name=name).first)
    async with you.page.expect_navigation():
        await you.page.keyboard.press("Enter")


async def unfold(you, selector):
    await tab_to(you, you.page.locator(f"{selector} summary").first)
    await you.page.keyboard.press("Enter")


async def assert_fits_and_is_text(you):
    """The page is no wider than the screen, and no user's text in it became an element."""
    width, images = await you.page.evaluate(
        "[document.documentElement.scrollWidth, document.querySelectorAll('[onerror]').length]"
    )
    assert (width, images) == (you.page.viewport_size["width"], 0), you.page.url
