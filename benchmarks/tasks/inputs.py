"""Made-up input files. Each is longer than the head that a model is shown."""

import json
import random
from collections.abc import Iterable
from typing import Any

_random = random.Random(7)
pick, between = _random.choice, _random.randint


def lines(items: Iterable[object]) -> str:
    return "".join(f"{item}\n" for item in items)


def table(rows: list[dict[str, Any]]) -> list[list[Any]]:
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def as_csv(rows: list[dict[str, Any]], separator: str = ",") -> str:
    return lines(separator.join(map(str, row)) for row in table(rows))


def as_json(value: object) -> str:
    return json.dumps(value, indent=2)


PEOPLE = [
    "Amara",
    "Boris",
    "Chen",
    "Dalia",
    "Emeka",
    "Farah",
    "Goran",
    "Hana",
    "Ivo",
    "Jun",
    "Kofi",
    "Lena",
    "Mateo",
    "Nadia",
    "Omar",
    "Priya",
]
FRUIT = [
    "pear",
    "fig",
    "mango",
    "apple",
    "lime",
    "cherry",
    "plum",
    "grape",
    "kiwi",
    "melon",
    "date",
    "banana",
]
CITIES = ["Lisbon", "Osaka", "Quito", "Nairobi", "Tallinn"]
DEPARTMENTS = ["Design", "Finance", "Support"]
ITEMS = [
    "bolt",
    "hinge",
    "washer",
    "bracket",
    "spring",
    "clamp",
    "rivet",
    "gasket",
    "pulley",
    "valve",
]
TITLES = [
    "Salt Road",
    "Blue Hour",
    "Iron Orchard",
    "Paper Moons",
    "Low Tide",
    "Glass Harbor",
    "North Wind",
    "Ember Days",
]

STAFF: list[dict[str, Any]] = [
    {
        "name": name,
        "department": pick(DEPARTMENTS),
        "age": between(22, 63),
        "salary": between(380, 990) * 100,
    }
    for name in PEOPLE
]
ORDERS: list[dict[str, Any]] = [
    {
        "order_id": 1001 + index,
        "date": f"2024-{between(1, 4):02}-{between(1, 28):02}",
        "customer": pick(PEOPLE[:9]),
        "quantity": between(1, 9),
        "unit_price": between(150, 4000) / 100,
        "status": pick(["shipped", "shipped", "pending", "cancelled"]),
    }
    for index in range(60)
]
WEATHER: list[dict[str, Any]] = [
    {"day": day, "city": city, "temp_c": between(20, 330) / 10, "rain_mm": between(0, 40)}
    for day in range(1, 9)
    for city in CITIES
]
STOCK: list[dict[str, Any]] = [
    {"item": item, "count": between(3, 240), "reorder_level": between(20, 120)} for item in ITEMS
]
BOOKS: list[dict[str, Any]] = [
    {"title": title, "year": between(1961, 2022), "pages": between(120, 780)} for title in TITLES
]
SURVEY: list[dict[str, Any]] = [
    {"id": index, "rating": pick([1, 2, 3, 4, 5, 5, ""])} for index in range(1, 46)
]
NUMBERS = [between(-50, 900) for _ in range(40)]
BASKET = [*(pick(FRUIT) for _ in range(30)), "banana"]
LOG = [
    f"2024-05-06 10:{minute:02}:{between(0, 59):02} {pick(['INFO', 'INFO', 'WARNING', 'ERROR'])} "
    f"{pick(['cache refreshed', 'disk checked', 'job queued', 'connection closed'])}"
    for minute in range(55)
]
ADDRESSES = [f"10.0.0.{last}" for last in (4, 17, 23, 58, 91)]
REQUESTS = [
    f"{pick(ADDRESSES)} GET {pick(['/', '/about', '/shop', '/cart'])} {pick([200, 200, 404, 500])}"
    for _ in range(70)
]
EMAILS = ["ines@example.org", "t.okafor@example.com", "billing@example.net"]
SETTINGS = {
    "name": "shop",
    "debug": True,
    "database": {"host": "db", "port": 5432, "pool": 4},
    "retries": 3,
    "cache": {"size": 256, "ttl": 900},
}
STORY = """The harbor woke before the town did.
Boats knocked against the pier and gulls argued over the nets.
Mira carried the lantern down the steps to the water.
Her brother was already there, coiling a rope.
They rowed past the lighthouse without a word.
The water turned from black to green as the sun rose.
By noon the boat was heavy with fish.
A storm gathered in the west, so they turned for home.
The harbor bell rang twice when they tied up.
That night the whole town ate well, and the harbor slept.
"""
MINUTES = f"""Planning meeting, spring term
Present: the whole committee.
The hall is booked for the fair.
TODO order the tables
Questions about stalls go to {EMAILS[0]} this year.
The band has confirmed.
TODO print the posters
Volunteers should write to {EMAILS[1]} by Friday.
Last year's budget was approved.
TODO call the insurer
Send receipts to {EMAILS[2]} and keep a copy.
"""
