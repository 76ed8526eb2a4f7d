"""Write the tables of docs/settings.md from the settings' declarations."""

from pathlib import Path

from apnet.study.reference import documented_settings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
MARKER = "<!-- The tables below are written by scripts/settings_page.py. -->\n"


def show(default: object) -> str:
    text = str(default).lower() if isinstance(default, bool) else str(default).removesuffix(".0")
    return "" if default is None else f"`{text}`"


def page() -> str:
    lines = [PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER]
    for group, settings in documented_settings().items():
        title, _, remark = group.__doc__.partition(".")
        lines += [f"## {title}\n", *[f"{remark.strip()}\n"] * bool(remark)]
        lines += ["| Setting | Default | Meaning |", "|---|---|---|"]
        for name, one in settings.items():
            lines.append(f"| `{name}` | {show(one.default)} | {one.described} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
