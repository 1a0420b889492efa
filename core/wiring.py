"""From a model's profile to the loop that suits it."""

from typing import Any

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.loop import Loop
from pegboard.core.agent.policy import PlainPolicy
from pegboard.core.agent.small_model.policy import AssistedPolicy
from pegboard.core.agent.steps import Setup
from pegboard.core.models.registry import Profile
from pegboard.core.runtime.toolbox import Toolbox


def loop_for(chat: Chat, toolbox: Toolbox, profile: Profile, **more: Any) -> Loop:
    """`profile` is an engine's. `more` is the rest of the `Setup`."""
    assert profile.mode and profile.prompt
    setup = Setup(profile.mode, profile.layout, profile.prompt, profile.lean, **more)
    return Loop(chat, toolbox, setup, AssistedPolicy if profile.assist else PlainPolicy)
