"""The tasks. Half are kept aside: nothing is tuned on them, and their failures are not studied."""

import math
import statistics
from collections import Counter
from datetime import date, timedelta
from hashlib import sha256

from benchmarks.tasks.checks import Task, csv_file, json_file, lines_file, names, number
from benchmarks.tasks.inputs import (
    ADDRESSES,
    BASKET,
    BOOKS,
    CITIES,
    EMAILS,
    FRUIT,
    ITEMS,
    LOG,
    MINUTES,
    NUMBERS,
    ORDERS,
    PEOPLE,
    REQUESTS,
    SETTINGS,
    STAFF,
    STOCK,
    STORY,
    SURVEY,
    TITLES,
    WEATHER,
    as_csv,
    as_json,
    lines,
    table,
)

staff, orders = {"staff.csv": as_csv(STAFF)}, {"orders.csv": as_csv(ORDERS)}
weather, books = {"weather.csv": as_csv(WEATHER)}, {"books.json": as_json(BOOKS)}
story, minutes = {"story.txt": STORY}, {"minutes.txt": MINUTES}
log, access = {"app.log": lines(LOG)}, {"access.log": lines(REQUESTS)}
numbers, basket = {"numbers.txt": lines(NUMBERS)}, {"basket.txt": lines(BASKET)}
settings = {"settings.json": as_json(SETTINGS)}
rain = {city: sum(row["rain_mm"] for row in WEATHER if row["city"] == city) for city in CITIES}
primes = [n for n in range(2, 500) if all(n % d for d in range(2, n))]

DATA = [
    Task(
        "column-total",
        "What is the total of all salaries in staff.csv?",
        number(sum(r["salary"] for r in STAFF)),
        staff,
    ),
    Task(
        "filtered-mean",
        "What is the average age in the Finance department, to two decimals?",
        number(statistics.mean(r["age"] for r in STAFF if r["department"] == "Finance")),
        staff,
    ),
    Task(
        "top-row",
        "Who earns the most?",
        names(max(STAFF, key=lambda r: r["salary"])["name"], PEOPLE),
        staff,
    ),
    Task(
        "count-matching",
        "How many orders were cancelled?",
        number(sum(r["status"] == "cancelled" for r in ORDERS)),
        orders,
    ),
    Task(
        "revenue",
        "What is the total value of the orders (quantity times unit price)?",
        number(sum(r["quantity"] * r["unit_price"] for r in ORDERS)),
        orders,
    ),
    Task(
        "distinct-values",
        "How many different customers are there in orders.csv?",
        number(len({r["customer"] for r in ORDERS})),
        orders,
    ),
    Task(
        "one-month",
        "How many orders were placed in March 2024?",
        number(sum(r["date"].startswith("2024-03") for r in ORDERS)),
        orders,
    ),
    Task(
        "top-group",
        "Which city had the most rain in total?",
        names(max(CITIES, key=rain.__getitem__), CITIES),
        weather,
    ),
    Task(
        "median",
        "Find the median temperature in weather.csv.",
        number(statistics.median(r["temp_c"] for r in WEATHER)),
        weather,
    ),
    Task(
        "json-minimum",
        "Which book in books.json is the oldest?",
        names(min(BOOKS, key=lambda r: r["year"])["title"], TITLES),
        books,
    ),
    Task(
        "semicolons",
        "List the items whose count is below their reorder level.",
        names([r["item"] for r in STOCK if r["count"] < r["reorder_level"]], ITEMS),
        {"stock.csv": as_csv(STOCK, ";")},
    ),
    Task(
        "blank-cells",
        "What is the mean rating in survey.csv? Ignore blank ratings, and round to two decimals.",
        number(statistics.mean(r["rating"] for r in SURVEY if r["rating"])),
        {"survey.csv": as_csv(SURVEY)},
    ),
]
FILES = [
    Task(
        "write-sequence",
        "Write the squares of 1 to 12 to squares.txt, one per line.",
        lines_file("squares.txt", [n * n for n in range(1, 13)]),
    ),
    Task(
        "write-json",
        'Create user.json with the name "Ada" and the age 36, under the keys name and age.',
        json_file("user.json", {"name": "Ada", "age": 36}),
    ),
    Task(
        "sort-lines",
        "Sort the lines of basket.txt alphabetically and save them as sorted.txt.",
        lines_file("sorted.txt", sorted(BASKET)),
        basket,
    ),
    Task(
        "drop-duplicates",
        "Save basket.txt without its duplicate lines as unique.txt, keeping the order.",
        lines_file("unique.txt", dict.fromkeys(BASKET)),
        basket,
    ),
    Task(
        "filter-lines",
        "Copy the ERROR lines of app.log into errors.log.",
        lines_file("errors.log", [line for line in LOG if "ERROR" in line]),
        log,
    ),
    Task(
        "replace-word",
        "In story.txt, change the name Mira to Tova.",
        lines_file("story.txt", STORY.replace("Mira", "Tova").splitlines()),
        story,
    ),
    Task(
        "edit-json",
        "Set retries to 5 in settings.json and leave the rest as it is.",
        json_file("settings.json", SETTINGS | {"retries": 5}),
        settings,
    ),
    Task(
        "json-to-csv",
        "Convert books.json to books.csv, with a header row.",
        csv_file("books.csv", table(BOOKS)),
        books,
    ),
    Task(
        "filter-rows",
        "Save the rows of staff.csv for people older than 45 to senior.csv, with the same columns.",
        csv_file("senior.csv", table([r for r in STAFF if r["age"] > 45])),
        staff,
    ),
    Task(
        "join-files",
        "Join first.txt and second.txt, in that order, into all.txt.",
        lines_file("all.txt", FRUIT + ITEMS),
        {"first.txt": lines(FRUIT), "second.txt": lines(ITEMS)},
    ),
    Task(
        "upper-case",
        "Make an upper-case copy of story.txt called loud.txt.",
        lines_file("loud.txt", STORY.upper().splitlines()),
        story,
    ),
    Task(
        "into-folder",
        "Create a folder named backup and copy minutes.txt into it.",
        lines_file("backup/minutes.txt", MINUTES.splitlines()),
        minutes,
    ),
]
TEXT = [
    Task("count-words", "How many words are in story.txt?", number(len(STORY.split())), story),
    Task(
        "count-one-word",
        'How many times does the word "harbor" appear in story.txt?',
        number(STORY.count("harbor")),
        story,
    ),
    Task(
        "longest-line",
        "How many characters long is the longest line of minutes.txt, without its line break?",
        number(max(map(len, MINUTES.splitlines()))),
        minutes,
    ),
    Task("find-emails", "List all the email addresses in minutes.txt.", names(EMAILS), minutes),
    Task(
        "count-level",
        "How many warnings are in app.log?",
        number(sum("WARNING" in line for line in LOG)),
        log,
    ),
    Task(
        "busiest-address",
        "Which IP address made the most requests in access.log?",
        names(Counter(line.split()[0] for line in REQUESTS).most_common(1)[0][0], ADDRESSES),
        access,
    ),
    Task(
        "commonest-line",
        "Which fruit appears most often in basket.txt?",
        names(Counter(BASKET).most_common(1)[0][0], FRUIT),
        basket,
    ),
    Task("reverse", 'Spell "thunderstorm" backwards.', names("thunderstorm"[::-1])),
    Task(
        "count-vowels",
        'How many vowels (a, e, i, o, u) are in "an unusually quiet afternoon in the library"?',
        number(sum(map("an unusually quiet afternoon in the library".count, "aeiou"))),
    ),
    Task(
        "hash",
        'What is the SHA-256 hex digest of the text "open sesame"?',
        names(sha256(b"open sesame").hexdigest()),
    ),
    Task(
        "decode", "Decode this Base64: bWVldCBhdCB0aGUgb2xkIG1pbGw=", names("meet at the old mill")
    ),
    Task("nested-value", "What is the cache ttl in settings.json?", number(900), settings),
]
ARITHMETIC = [
    Task("product", "What is 48271 times 9357?", number(48271 * 9357)),
    Task("prime-total", "What is the sum of all prime numbers below 500?", number(sum(primes))),
    Task(
        "interest",
        "I invest 2500 at 4%, compounded yearly. How much do I have after 12 years, to the cent?",
        number(2500 * 1.04**12),
    ),
    Task(
        "days-between",
        "How many days are there from 2023-02-17 to 2024-11-05?",
        number((date(2024, 11, 5) - date(2023, 2, 17)).days),
    ),
    Task(
        "later-date",
        "What date is 250 days after 2025-03-09? Answer as YYYY-MM-DD.",
        names(str(date(2025, 3, 9) + timedelta(250))),
    ),
    Task(
        "common-multiple",
        "Find the least common multiple of 84 and 990.",
        number(math.lcm(84, 990)),
    ),
    Task(
        "digit-total",
        "What is the sum of the digits of 2 to the power of 100?",
        number(sum(map(int, str(2**100)))),
    ),
    Task(
        "committees",
        "In how many ways can 5 people be chosen from a group of 23?",
        number(math.comb(23, 5)),
    ),
    Task(
        "discount",
        "A jacket costs 180. It is cut by 15%, and then 8% tax is added. What is the final price?",
        number(180 * 0.85 * 1.08),
    ),
    Task(
        "temperature",
        "Convert 451 degrees Fahrenheit to Celsius, to two decimals.",
        number((451 - 32) / 1.8),
    ),
    Task(
        "even-total",
        "Add up the even numbers in numbers.txt.",
        number(sum(n for n in NUMBERS if n % 2 == 0)),
        numbers,
    ),
    Task(
        "spread",
        "What is the difference between the largest and the smallest number in numbers.txt?",
        number(max(NUMBERS) - min(NUMBERS)),
        numbers,
    ),
]


def _half(parity: int) -> list[Task]:
    """A hash picks the half, so nobody does. The kinds take turns, so any first few are varied."""
    kinds = [
        sorted(kind, key=lambda task: sha256(task.name.encode()).digest())[parity::2]
        for kind in (DATA, FILES, TEXT, ARITHMETIC)
    ]
    return [task for turn in zip(*kinds, strict=True) for task in turn]


OPEN, KEPT_ASIDE = _half(0), _half(1)
