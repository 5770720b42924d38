"""The limits on a request, which docs/serving.md states."""

MOST_HEAD_BYTES = 2**18
MOST_BODY_BYTES = 2**25
SMALL_BODY_BYTES = 2**14
"""Up to this size, a prediction costs less than handing it to a thread would add."""
MOST_HELD_BYTES = 8 * MOST_BODY_BYTES
"""For all the large bodies that one worker is receiving or answering."""
MOST_LEVELS = 32
MOST_VALUES = 5_000_000
"""For a request's JSON and for an answer, whose memory their bytes do not bound well."""
MOST_KEYS = 250_000
"""For one object, which is made in one piece while the event loop waits."""
MOST_IDLE_SECONDS = 30


class Refusal(Exception):
    """A fault of the client's, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def check_value_count(count: int, holder: str) -> None:
    """Refuse more values than the limit."""
    if count > MOST_VALUES:
        raise Refusal(
            413, f"{holder} has {count:,} values, and the limit is {MOST_VALUES:,}; send fewer rows"
        )
