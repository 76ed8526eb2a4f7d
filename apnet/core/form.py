"""The forms in which evidence on a symbol is written."""

from enum import StrEnum


class Form(StrEnum):
    """How the log-likelihood log μ(s) of a symbol is given. In each form, evidence adds up."""

    TABLE = "table"  # a value for each of the S points; in lanes, S - 1 log-ratios to the first
    NATURAL = "natural"  # log μ(s) = 2 Re(η s*) - λ|s|²; in lanes Re η, Im η and, unless PSK, λ
    GAUSSIAN = "gaussian"  # η and λ too, of a symbol that may take any complex value
