"""What a learner has said on their page."""

import msgspec


class Preferences(msgspec.Struct, frozen=True):
    dismissed: list[str] = []
    interests: str = ""
    goal: str = ""
