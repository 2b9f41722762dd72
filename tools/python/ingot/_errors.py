class Error(Exception):
    """A package cannot be written, loaded or run. The message says why."""


class CompileError(Error):
    """The compiler refused a model or an option."""


class InputError(Error, ValueError):
    """A call's names, types, shapes or values do not suit the model."""


class ArgumentError(Error, ValueError):
    """The runtime refused an argument that is no input of the model."""


class UnsupportedMachine(Error):
    """A package needs instructions, a driver or a device that this machine lacks."""


class PromptError(InputError):
    """Some prompts of a generator's call failed. The others were generated to their ends."""

    def __init__(self, causes: dict[int, str], rows: list[list[int]]) -> None:
        super().__init__(causes, rows)
        #: By the number of each prompt that failed.
        self.causes = causes
        #: The new tokens of every prompt, as far as it got.
        self.rows = rows

    def __str__(self) -> str:
        return "; ".join(f"prompt {number}: {cause}" for number, cause in sorted(self.causes.items()))


class Cancelled(Error):
    """`cancel` stopped the call."""
