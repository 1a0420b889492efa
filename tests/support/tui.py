"""Driving the app through Textual's pilot, and reading what it has drawn."""

import asyncio

from pegboard.core.messages import User
from pegboard.tui.app import PegboardApp

HOSTILE = "see [/var/log] and [k=1, then [/ \x1b[31m"
HOSTILE_SHOWN = "see [/var/log] and [k=1, then [/ \\x1b[31m"


def untested_app(config, **options):
    """The model is spared its self-test."""
    return PegboardApp(config.with_settings(self_test=False), **options)


def drawn(app, widget=None):
    """The text on the screen, or within one widget's region."""
    strips = app.screen._compositor.render_strips()
    if widget is not None:
        region = widget.region
        strips = [strip.crop(region.x, region.right) for strip in strips[max(0, region.y) : region.bottom]]
    return "\n".join(strip.text for strip in strips)


def words(app, widget=None):
    """`drawn`, without lines and bars, and with white space folded."""
    return " ".join(drawn(app, widget).translate(dict.fromkeys(map(ord, "─━╸│▆"), " ")).split())


async def until(pilot, condition, seconds=120):
    try:
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(0.02)
    except TimeoutError:
        raise AssertionError(f"Still waiting, with this on the screen:\n{drawn(pilot.app)}") from None
    await pilot.pause()


async def sees(pilot, text, widget=None, seconds=20):
    await until(pilot, lambda: text in words(pilot.app, widget), seconds)


async def is_told(pilot, text):
    """By a toast, whose lines are drawn among others."""
    await until(pilot, lambda: any(text in each.message for each in pilot.app._notifications), 20)


async def click_text(pilot, text, times=1):
    """Click the last place on the screen that shows `text`."""
    await sees(pilot, text)
    lines = drawn(pilot.app).split("\n")
    row = max(number for number, line in enumerate(lines) if text in line)
    await pilot.click(offset=(lines[row].rindex(text), row), times=times)
    await pilot.pause()


async def say(pilot, chat, text):
    chat.composer.set_draft(text)
    await pilot.press("enter")
    await pilot.pause()
    await until(pilot, lambda: not chat.busy)


def requests(chat):
    return [each.text for each in chat.assistant.messages if isinstance(each, User)]
