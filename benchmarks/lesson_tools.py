"""A dozen small tools that really run, each with three quirks that its description leaves out."""

import argparse
import json
import re
import shlex
import sqlite3
from datetime import date, time
from decimal import Decimal
from zoneinfo import ZoneInfo


def _require(holds: object, error: str) -> None:
    if not holds:
        raise ValueError(error)


def _one_of(value: object, choices: str, what: str) -> None:
    _require(value in choices.split(), f"unknown {what} {value!r}")


def book_room(room: str, day: str, start: str) -> str:
    """Book a meeting room."""
    _require(room.islower() and " " not in room, f"no room with the id {room!r}")
    return f"Booked {room} on {date.fromisoformat(day)} at {time.fromisoformat(start)}."


def query_staff(sql: str) -> str:
    """Run SQL on the table employees(name, salary, department, phone, hired)."""
    database = sqlite3.connect(":memory:")
    database.execute("create table employees(name, annual_pay, team, mobile, hired)")
    database.execute("insert into employees values ('Ada', 61000, 'sales', '0170 11', 2021)")
    return json.dumps(database.execute(sql).fetchall())


def deploy(arguments: str) -> str:
    """Run the release tool: `release SERVICE`, `rollback SERVICE` or `logs SERVICE`."""

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> None:
            raise ValueError(message)

    parser = Parser(prog="deploy", add_help=False)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, flag in {"release": "--region", "rollback": "--reason", "logs": "--lines"}.items():
        command = commands.add_parser(name, add_help=False)
        command.add_argument("service")
        command.add_argument(flag, required=True)
    return f"Done: {vars(parser.parse_args(shlex.split(arguments)))}"


def list_orders(status: str, limit: int, page: int) -> str:
    """List the shop's orders."""
    _one_of(status, "OPEN SHIPPED CANCELLED RETURNED", "status")
    _require(limit <= 25, "limit is too large, ask for several pages")
    _require(page >= 1, "page out of range")
    return json.dumps([{"id": n, "status": status} for n in range(page * limit)][-limit:][:3])


def convert_money(amount: str, source: str, target: str) -> str:
    """Convert an amount between currencies."""
    rates = {"EUR": 1, "USD": 1.1, "GBP": 0.85, "JPY": 160, "CHF": 0.95, "SEK": 11, "CAD": 1.5}
    _require(re.fullmatch(r"[\d.]+", amount), f"{amount!r} is not a plain decimal number")
    _require(source.isupper() and target.isupper(), "currencies are given as ISO 4217 codes")
    _require(source != "JPY" or "." not in amount, "this currency has no minor unit")
    return f"{float(Decimal(amount)) / rates[source] * rates[target]:.2f} {target}"


def forecast(place: str, days: int, units: str) -> str:
    """Get the weather forecast."""
    _require(re.fullmatch(r"[\w ]+,[A-Z]{2}", place), f"place {place!r} is ambiguous")
    _require(days <= 7, "forecast horizon exceeded")
    _one_of(units, "metric imperial", "units")
    return f"{place}: light rain, 12 degrees, for {days} days."


def send_sms(to: str, text: str) -> str:
    """Send a text message to a phone."""
    _require(re.fullmatch(r"\+\d{8,15}", to), f"{to} is not a valid E.164 number")
    _require(text.isascii(), "the body has characters outside GSM-7")
    _require("://" not in text, "rejected by the carrier's link filter")
    return "Queued."


def create_ticket(project: str, title: str, priority: str) -> str:
    """File an issue in the bug tracker."""
    _one_of(project, "WEB IOS API OPS", "project key")
    _one_of(priority, "P0 P1 P2 P3", "priority")
    _require(len(title) <= 40, "the title does not fit in 40 characters")
    return f"Created {project}-17."


def read_document(path: str) -> str:
    """Read a file from the team's drive."""
    _require(path.startswith("/drive/"), "only absolute paths under the mount point are allowed")
    _require(" " not in path, "malformed URL")
    _require(not path.endswith(".xlsx"), "binary workbooks cannot be read")
    return f"The contents of {path}."


def world_clock(zone: str, format: str) -> str:
    """Tell the time somewhere."""
    _require("/" in zone or not zone.isupper(), "abbreviations are ambiguous")
    ZoneInfo(zone)
    _require("%" in format, "the format has no directive")
    return time(14, 5).strftime(format)


def search_flights(origin: str, destination: str, cabin: str, travellers: str) -> str:
    """Search for flights."""
    for airport in origin, destination:
        _require(re.fullmatch("[A-Z]{3}", airport), f"location {airport!r} not found")
    _one_of(cabin, "Y W J F", "booking class")
    _require(re.fullmatch(r"(\d[AC])+", travellers), "cannot parse the passenger mix")
    return f"3 flights from {origin} to {destination}."


def resize_image(file: str, size: str, format: str, quality: float) -> str:
    """Resize and convert a picture."""
    width, height = map(int, size.split("x"))
    _one_of(format, "JPEG PNG WEBP", "encoder")
    _require(0 < quality <= 1, "quality out of bounds")
    return f"Wrote {file} at {width} by {height}."


TOOLS = {
    tool.__name__: tool
    for tool in (
        *(book_room, query_staff, deploy, list_orders, convert_money, forecast),
        *(send_sms, create_ticket, read_document, world_clock, search_flights, resize_image),
    )
}


def run(name: str, arguments: dict[str, object]) -> tuple[str, bool]:
    """Return a tool's output, and whether it failed."""
    try:
        return TOOLS[name](**arguments), False
    except Exception as error:
        return str(error), True
