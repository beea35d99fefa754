"""The mode options and a function's own attributes, settled into its target and floating-point environment."""

from dataclasses import dataclass
from typing import TypedDict, Unpack

from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32
from fmacontract.ir.model import Function
from fmacontract.support.errors import InputError
from fmacontract.targets.cpus import Target, architecture_of, cpu_of_triple, knows_cpu, resolve_target, unknown_features
from semantics.environment import IEEE, DenormalMode, Environment, Tininess
from semantics.flags import CONTRACT, Flags

FP_CONTRACT_CHOICES = ("on", "fast", "off")
FLAG_ATTRIBUTES = {"no-nans-fp-math": "nnan", "no-infs-fp-math": "ninf", "no-signed-zeros-fp-math": "nsz"}
_DECIDING = ("target-cpu", "target-features", DENORMAL, DENORMAL_F32, "unsafe-fp-math", *FLAG_ATTRIBUTES)


class ModeOptions(TypedDict, total=False):
    """llc's options of the same names, then two that say how its language reference is read."""

    mtriple: str | None
    mcpu: str | None
    mattr: str | None
    denormal_fp_math: str | None
    denormal_fp_math_f32: str | None
    fp_contract: str | None
    nan_bits: str | None
    langref: int | str | None


@dataclass(frozen=True)
class Mode:
    target: Target
    environment: Environment
    attribute_flags: Flags  # What attributes such as "no-nans-fp-math" add to every operation.
    fp_contract: str
    features: str = ""  # --mattr, then the function's own.

    @property
    def flags(self) -> Flags:
        """What the attributes and `--fp-contract=fast` add to every operation of a source."""
        return self.attribute_flags | CONTRACT if self.fp_contract == "fast" else self.attribute_flags

    @property
    def tininess(self) -> tuple[Tininess, ...]:
        return self.target.tininess


class Modes:
    """Checks the options at once. `notes` collects each assumption, and each option that an attribute overrides."""

    def __init__(self, needs_cpu: bool = True, **options: Unpack[ModeOptions]) -> None:
        if unknown := options.keys() - ModeOptions.__annotations__.keys():
            raise TypeError(f"unknown option {min(unknown)!r}; the mode options are "
                            + ", ".join(ModeOptions.__annotations__))
        self.options = options
        self.notes: list[str] = []
        self._needs_cpu = needs_cpu
        self._triple, self._cpu = options.get("mtriple") or None, options.get("mcpu") or None
        self._features = options.get("mattr") or ""
        self._fp_contract = _chosen("fp-contract", options.get("fp_contract"), FP_CONTRACT_CHOICES) or "on"
        self._nan_bits = _chosen("nan-bits", options.get("nan_bits"), ("keep", "ignore")) != "ignore"
        self._langref = _chosen("langref", options.get("langref"), ("22", "23"))
        self._denormal = {DENORMAL: _denormal_option(DENORMAL, options.get("denormal_fp_math")),
                          DENORMAL_F32: _denormal_option(DENORMAL_F32, options.get("denormal_fp_math_f32"))}
        try:
            resolve_target(self._triple, self._cpu, self._features)
        except ValueError as error:
            raise InputError(f"--mcpu: {error}") from None
        self._settled: dict[tuple[str | int | None, ...], Mode] = {}

    def default(self) -> Mode:
        """The mode of a function without attributes, in a module without a triple."""
        return self._mode(None, None, {}, "")

    def of(self, function: Function) -> Mode:
        """Notes name the first function that each set of attributes is seen on."""
        module = function.module
        return self._mode(module.triple, module.llvm_version, function.attributes, f"@{function.name}")

    def _mode(self, triple: str | None, llvm_version: int | None, attributes: dict[str, str], owner: str) -> Mode:
        langref = int(self._langref or (23 if (llvm_version or 0) >= 23 else 22))
        key = (triple, langref, *map(attributes.get, _DECIDING))
        if key not in self._settled:
            features = ",".join(filter(None, (self._features, attributes.get("target-features"))))
            flags = frozenset(flag for name, flag in FLAG_ATTRIBUTES.items() if attributes.get(name) == "true")
            if attributes.get("unsafe-fp-math") == "true":
                self._note('"unsafe-fp-math" permits nothing here, as in LLVM 22: only flags on instructions do')
            self._settled[key] = Mode(self._target(triple, attributes, features, owner),
                                      self._environment(attributes, langref, owner), flags, self._fp_contract, features)
        return self._settled[key]

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _target(self, module_triple: str | None, attributes: dict[str, str], features: str, owner: str) -> Target:
        triple, cpu = self._triple or module_triple, attributes.get("target-cpu") or None
        if cpu and self._cpu and cpu != self._cpu:
            self._note(f'"target-cpu"="{cpu}" on {owner} overrides --mcpu={self._cpu}')
        if cpu is None and not self._cpu:
            cpu = cpu_of_triple(triple)
        if cpu is None and self._cpu:
            cpu = self._cpu
            if triple and cpu != "generic" and not (architecture_of(triple) and knows_cpu(cpu, triple)):
                self._note(f"--mcpu={cpu} is not a CPU of {triple}, so its own triple is used")
                triple = None
        elif cpu and (not knows_cpu(cpu, triple) or (triple and not architecture_of(triple))):
            self._note(f"unknown CPU '{cpu}' on {owner}: the triple and \"target-features\" decide")
            triple, cpu = triple or (self._cpu and resolve_target(None, self._cpu).triple), ""
        try:
            target = resolve_target(triple, cpu, features)
        except ValueError as error:
            raise InputError(f"--mcpu: {error}") from None
        if self._needs_cpu and target.assumed:
            cause = f"{triple} is not a known target" if triple and target.arch == "generic" else "no CPU is named"
            self._note(f"{cause}: assuming a generic CPU with fast fma and no mad (choose one with --mcpu)")
        self._note_features(target, attributes.get("target-features", "").split(","), owner)
        return target

    def _note_features(self, target: Target, own: list[str], owner: str) -> None:
        for switch in unknown_features(target.arch, self._features):
            self._note(f"--mattr: '{switch}' is not a feature of {target}, and is ignored")
        for switch in filter(None, self._features.replace(" ", "").split(",")):
            opposite = "+" + switch[1:] if switch[0] == "-" else "-" + switch.removeprefix("+")
            if opposite in own:
                self._note(f'{opposite} in "target-features" on {owner} overrides --mattr={switch}')

    def _environment(self, attributes: dict[str, str], langref: int, owner: str) -> Environment:
        """As in llc, each option gives way only to the attribute of its own name."""
        modes = dict(self._denormal)
        for name, option in self._denormal.items():
            if name in attributes:
                modes[name] = DenormalMode.parse(attributes[name] or "ieee")
                if option not in (None, modes[name]):
                    self._note(f'"{name}"="{modes[name]}" on {owner} overrides --{name}={option}')
        general, single = modes[DENORMAL] or IEEE, modes[DENORMAL_F32]
        asked = self._denormal[DENORMAL]
        if DENORMAL_F32 in attributes and self._denormal[DENORMAL_F32] is None and asked == general != single:
            self._note(f'"{DENORMAL_F32}"="{single}" on {owner} overrides --{DENORMAL}={asked} for float')
        # Two dynamic modes vary apart, so they stay two.
        return Environment(general, None if single == general and len(general.cases()) == 1 else single,
                           nan_bits=self._nan_bits, langref=langref)


def _chosen(option: str, value: str | int | None, choices: tuple[str, ...]) -> str | None:
    if value and str(value) not in choices:
        raise InputError(f"--{option}: unknown mode '{value}': expected {', '.join(choices[:-1])} or {choices[-1]}")
    return str(value) if value else None


def _denormal_option(name: str, text: str | None) -> DenormalMode | None:
    try:
        return None if text is None else DenormalMode.parse(text)
    except ValueError as error:
        raise InputError(f"--{name}: {error}") from None
