"""A number or a date as a sheet shows it, for the formats that people commonly choose."""

import calendar
import re
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal

# Those that a workbook names by number alone. The short date follows the reader's country, so it is given as in ISO.
BUILT_IN = {
    **dict(enumerate(("General", "0", "0.00", "#,##0", "#,##0.00", "$#,##0", "$#,##0", "$#,##0.00", "$#,##0.00"))),
    **{9: "0%", 10: "0.00%", 14: "yyyy-mm-dd", 15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy"},
    **{18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss", 22: "yyyy-mm-dd h:mm"},
    **{37: "#,##0;(#,##0)", 38: "#,##0;(#,##0)", 39: "#,##0.00;(#,##0.00)", 40: "#,##0.00;(#,##0.00)", 49: "@"},
}
_PIECE = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|(?P<unseen>[_*].|\[[a-z]{3,}\])'
    r"|(?P<field>am/pm|y+|m+|d+|h+|s+|(?:#,)?#*0+(?:\.0*#*)?)|(?P<mark>[-+/:,.() %$€£¥])|(?P<unknown>.)",
    re.IGNORECASE,
)
_LITERALS = ("quoted", "escaped", "currency", "mark")


def as_shown(stored: str, code: str) -> str | None:
    """None for a format that is not understood. `stored` is a number, or a date and time in ISO's form."""
    is_date = bool(re.match(r"\d{4}-\d\d-\d\d", stored))
    if not is_date and not re.fullmatch(r"-?\d{1,20}(?:\.\d+)?(?:e-\d+)?", stored):
        return None
    sections = code.split(";")  # for positive numbers, negative ones and zero
    if stored.startswith("-") and len(sections) > 1:
        return as_shown(stored[1:], sections[1])
    pieces = list(_PIECE.finditer(sections[0]))
    if any(piece["unknown"] for piece in pieces):
        return None
    fields = [piece["field"].casefold() for piece in pieces if piece["field"]]
    if is_date:
        values = _date_fields(datetime.fromisoformat(stored), fields)
    else:
        values = _number_fields(Decimal(stored), fields, any(piece["mark"] == "%" for piece in pieces))
    if not values:
        return None
    sign = "-" if stored.startswith("-") else ""
    filled = iter(values)
    return sign + "".join(next(filled) if piece["field"] else _literal(piece) for piece in pieces).strip()


def _literal(piece: re.Match[str]) -> str:
    return "".join(filter(None, piece.group(*_LITERALS)))


def _number_fields(number: Decimal, fields: list[str], is_percent: bool) -> list[str] | None:
    if len(fields) != 1 or "0" not in fields[0]:
        return None
    whole, _, fraction = fields[0].partition(".")
    size = abs(number) * 100 if is_percent else abs(number)
    rounded = size.scaleb(len(fraction)).to_integral_value(ROUND_HALF_UP).scaleb(-len(fraction))
    grouping = "," if "," in whole else ""
    digits, _, decimals = f"{rounded:{grouping}.{len(fraction)}f}".partition(".")
    decimals = decimals.rstrip("0").ljust(fraction.count("0"), "0")
    return [f"{digits.zfill(whole.count('0'))}.{decimals}".removesuffix(".")]


def _date_fields(when: datetime, fields: list[str]) -> list[str] | None:
    hour = (when.hour - 1) % 12 + 1 if "am/pm" in fields else when.hour
    names = {
        "yy": f"{when.year % 100:02}",
        "yyyy": str(when.year),
        "mmm": calendar.month_abbr[when.month],
        "mmmm": calendar.month_name[when.month],
        "ddd": calendar.day_abbr[when.weekday()],
        "dddd": calendar.day_name[when.weekday()],
        "am/pm": "AM" if when.hour < 12 else "PM",
    }
    values = []
    for before, field, after in zip(["", *fields], fields, [*fields[1:], ""], strict=False):
        m_is_minutes = before.startswith("h") or after.startswith("s")
        numbers = {"d": when.day, "h": hour, "s": when.second, "m": when.minute if m_is_minutes else when.month}
        if field in names:
            values.append(names[field])
        elif field[0] in numbers and len(field) <= 2:
            values.append(str(numbers[field[0]]).zfill(len(field)))
        else:
            return None
    return values
