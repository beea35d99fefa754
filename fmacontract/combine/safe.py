"""The `safe` policy: sites where `audit` finds that fusing can do harm stay as written, here and in a back end."""

from fmacontract.combine.rewriter import Rewriter


def take_precautions(rewriter: Rewriter) -> None:
    from fmacontract.analysis.safety import precautions

    situation = rewriter.situation
    for site, precaution in precautions(rewriter.function, situation.mode.environment, situation.granted).items():
        if site.block not in rewriter.blocks:
            continue
        if not precaution.fuse:
            situation.barred[site] = precaution.reason
            rewriter.drop_contract(site)
        elif not situation.strategy.strict:
            # An error term means nothing unless it is fused, however slow that is.
            any(rewriter.apply(match) for match in rewriter.rulebook.rules.matches(site)
                if match.rule.name == "fmuladd-to-fma")
    if situation.barred and situation.mode.fp_contract == "fast":
        rewriter.notes.append("compile the output without -fp-contract=fast, which would fuse the sites that "
                              "--policy safe leaves unfused")
