"""Why a lifter refuses a function."""

from fmacontract.machine.listings import Line


class Unliftable(Exception):
    """Something without a model. It becomes the verdict `unsupported`."""

    def __init__(self, what: str, line: Line | None = None) -> None:
        super().__init__(what, line)
        self.what, self.line = what, line

    def __str__(self) -> str:
        return f"{self.what}: '{self.line.text}' ({self.line.where})" if self.line else self.what

    def at(self, line: Line | None) -> "Unliftable":
        return type(self)(self.what, self.line or line)


class UnknownHardware(Unliftable):
    """An instruction whose result on the real machine is not known. It becomes the verdict `unknown`."""
