"""Whether a point's receiver, fusion rule and codec go together, by what each says of itself."""

from collections.abc import Mapping
from typing import Any

from apnet.constellation import Constellation
from apnet.core.form import Form
from apnet.plugins.codec import BitWidths
from apnet.study.catalogue import BUILT_IN, default_codec, look_up

_NOT_CARRIED = {
    Form.TABLE: "its evidence is not of the form 2 Re(η s*) - λ|s|²",
    Form.NATURAL: "the codec does not take natural evidence",
    Form.GAUSSIAN: "Gaussian evidence has no log-ratios",
}


def misfit(settings: Mapping[str, Any], constellation: Constellation) -> str | None:
    """Why they do not, if they do not."""
    receiver, fusion, codec = (
        settings[kind] and look_up(kind, settings[kind]) for kind in BUILT_IN
    )
    if fusion is None:
        return None
    if settings["clusters"] and not receiver.takes_clusters:
        return "it tracks every user, and so takes no clusters"
    if settings["clusters"] and not fusion.takes_clusters:
        able = [name for name, rule in BUILT_IN["fusion"].items() if rule.takes_clusters]
        return f"clusters need --fusion {' or '.join(sorted(able))}"
    if receiver.needs_links and not fusion.uses_links:
        return "it needs the links for its exact sums"
    if codec and (form := receiver.form_for(constellation)) not in codec.evidence_forms:
        return f"{_NOT_CARRIED[form]}; use --codec {default_codec(form)}"
    for kind, part in (("fusion", fusion), ("codec", codec)):
        if part and part.takes_bits and not _is_among(settings["bits"], part.takes_bits):
            return f"{settings[kind]} takes --bits {_listed(part.takes_bits)}"
    if codec and not (codec.carries_tables or fusion.linear):
        return (
            f"the rule takes tables, so use --codec {default_codec(Form.TABLE)}; a rule that only"
            " adds and scales can say so with `linear = True`"
        )
    return None


def _is_among(bits: int, widths: BitWidths) -> bool:
    return any(bits in width if isinstance(width, range) else bits == width for width in widths)


def _listed(widths: BitWidths) -> str:
    *first, last = (f"{w[0]} to {w[-1]}" if isinstance(w, range) else str(w) for w in widths)
    return f"{', '.join(first)} or {last}" if first else last
