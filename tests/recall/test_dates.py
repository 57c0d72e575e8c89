import subprocess
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_plugins._text.dates import local, names_a_time, periods, says_when, without_dates
from memory_plugins._types.entry import to_datetime, to_micros

WEDNESDAY = to_micros(datetime(2026, 1, 14, 15, tzinfo=UTC))

# Each key gives the first day and the day after the last. Bars separate the ways to say it.
SAYINGS = {
    "2023-03-01 2023-04-01": "in march 2023|en marzo de 2023|im märz 2023|en mars 2023"
    "|em março de 2023|2023年3月",
    "2025-12-01 2026-01-01": "in december|last month|en diciembre|el mes pasado|im dezember"
    "|letzten monat|le mois dernier|no mês passado|上个月|先月|12月に|十二月份",
    "2023-07-07 2023-07-08": "on 7 july, 2023|el 7 de julio de 2023|am 7. juli 2023|7 juil. 2023"
    "|2023年7月7日|２０２３年７月７日|2023/7/7に何を話した",
    "2025-05-03 2025-05-04": "on the 3rd of may|el 3 de mayo|am 3. mai|le 3 mai|3 de maio|五月三号",
    "2025-04-03 2025-04-04": "termin am 3. april|was war am 3. april?|april 3 to 4 pm",
    "2026-01-02 2026-01-03": "jan. 2nd",
    "2024-02-29 2024-03-01": "2024-02-29|on february 29",
    "2024-12-25 2024-12-26": "25/12/2024",
    "2024-02-01 2024-02-02": "was habe ich am 1.2.2024 gesagt",
    "2021-01-01 2022-01-01": "in 2021|en 2021|im jahr 2021|em 2021|2021年",
    "2025-01-01 2026-01-01": "last year|el año pasado|letztes jahr|l’année dernière|去年|昨年",
    "2025-01-05 2025-01-06": "el 5 de enero del año pasado|去年1月5日|去年の1月5日",
    "2023-04-10 2023-04-11": "last week before april 10, 2023",
    "2026-01-14 2026-01-15": "what did i say this morning|¿qué te dije hoy?|今天我说了什么",
    "2026-01-13 2026-01-14": "yesterday|ayer|anoche|gestern|tu m'as dit quoi hier|ontem|昨天|昨日",
    "2026-01-12 2026-01-13": "the day before yesterday|anteayer|vorgestern|c'était avant-hier"
    "|anteontem|前天|一昨日|on monday|el lunes|am montag|na segunda-feira",
    "2026-01-07 2026-01-08": "last wednesday|el miércoles pasado|letzten mittwoch|mercredi dernier"
    "|quarta-feira passada|上周三|先週の水曜日",
    "2026-01-05 2026-01-06": "上周一|先週の月曜",
    "2026-01-05 2026-01-12": "last week|la semana pasada|in der letzten woche|la semaine dernière"
    "|i tried one last week|i was in 日本 last week|na semana passada|上周"
    "|先週",
    "2026-01-10 2026-01-12": "last weekend|what did i do over the weekend|el fin de semana pasado"
    "|letztes wochenende|le week-end dernier|no fim de semana passado|上周末|先週末",
    "2026-01-01 2027-01-01": "places visited this year|今年何冊読んだっけ",
    "2026-01-13 2026-01-15": "the last day",
    "2026-01-11 2026-01-15": "the past three days|los últimos tres días|最近三天",
    "2025-12-31 2026-01-15": "the past two weeks|las dos últimas semanas|in den letzten zwei wochen"
    "|ces deux dernières semaines|nas últimas duas semanas|过去两周|過去2週間|seit zwei wochen",
    "2025-12-27 2026-01-04": "2 weeks ago|a couple of weeks ago|hace dos semanas|vor zwei wochen"
    "|il y a deux semaines|há duas semanas|duas semanas atrás|两周前|2週間前",
    "2025-10-01 2025-11-01": "3 months ago|hace 3 meses|三个月前|3ヶ月前|3か月前",
    "2025-03-03 2025-03-11": "between march 3 and march 10|from 3 to 10 march|march 3-10"
    "|from the 3rd to the 10th of march|between 3 and 10 march|del 3 al 10 de marzo"
    "|entre el 3 y el 10 de marzo|vom 3. bis zum 10. märz|zwischen dem 3. und 10. märz"
    "|du 3 au 10 mars|de 3 a 10 de março|3月3日から10日まで|从3月3日到3月10日|3月3日和10日之间"
    "|3月3到10号|三月三日至十日",
    "2025-05-03 2025-05-11": "from 3 to 10 may",
    "2023-03-03 2023-03-11": "march 3 to 10, 2023|from march 3, 2023 to march 10"
    "|between march 3 and march 10, 2023|2023-03-03 to 2023-03-10|2023年3月3日〜10日",
    "2025-12-28 2026-01-04": "from december 28 to january 3|dec 28 - jan 3, 2026",
    "2026-01-10 2026-01-21": "from january 10 to january 20",
    "2025-06-01 2025-09-01": "from june to august|de junio a agosto|von juni bis august"
    "|6月から8月まで",
    "2019-01-01 2022-01-01": "between 2019 and 2021|entre 2019 y 2021",
    "2026-01-08 2026-01-10": "what did i eat from thursday to friday",
    "2026-01-12 2026-01-17": "what did i plan from monday to friday",
    "2025-06-01 2026-01-15": "since june|desde junio|seit juni|depuis juin|desde junho|6月以来"
    "|6月から|from june until today",
    "2026-01-12 2026-01-15": "runs since monday|desde el lunes",
    "2026-01-05 2026-01-15": "since last week|desde la semana pasada|先週から",
    "2025-03-03 2025-03-04 2025-03-10 2025-03-11": "on march 3 and march 10",
    "": "may i ask june about order 2023?|what do i need today?|it takes two weeks"
    "|31 february 2024|these 2 may help|from 3 to 10 may be enough|since june's party"
    "|since june left|wait a second|it costs 12.50|version 3.10.2|version 1.3.10.2024"
    "|order ord-2024-05-12|order 2024-05-12-77|between 2000 and 2020 dollars|from 3 to 10"
    "|i work from monday to friday|i ate 3 mars bars|add 2 mayo packets to the list"
    "|me gusta el mar|el mar 3 veces al año|el cumpleaños de julio|qué hago de cena hoy"
    "|el lunes que viene|mi último día|ganhei 1 set|fiz 2 out of 3|o ago 5 não existe"
    "|a segunda opção|na quinta vez|was ist hier los|hier klicken|3 tage vor der hochzeit"
    "|on part lundi prochain|mes amis|我喜欢五月天|一周三次|每周三|下周三|以前天天跑步|马上周末了"
    "|来週の金曜日|今日の晩ごはん何にしよう|3日間|先日|2000年前|lo vendí en 2000 euros"
    "|a bill of 2000 dollars|bought 3 mars bars",
}


@pytest.mark.parametrize(
    ("text", "expected"), [(text, days) for days, all in SAYINGS.items() for text in all.split("|")]
)
def test_periods(text, expected):
    days = [str(to_datetime(edge).date()) for period in periods(text, WEDNESDAY) for edge in period]
    assert days == expected.split()
    assert names_a_time(text) or not days


def test_a_range_runs_from_midnight_to_midnight_across_a_change_of_the_clocks():
    zone = ZoneInfo("Europe/Berlin")
    [period] = periods("vom 29. bis 30. märz", WEDNESDAY, zone)
    edges = [local(edge, zone).isoformat() for edge in period]
    assert edges == ["2025-03-29T00:00:00+01:00", "2025-03-31T00:00:00+02:00"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We met recently.", True),
        ("You may go.", False),
        ("Hoy empiezo.", True),
        ("Me gusta el mar.", False),
        ("Ich war am 3. Mai dort.", True),
        ("Ich bin hier.", False),
        ("父が来週から入院します。", True),
        ("我喜欢五月天", False),
    ],
)
def test_says_when(text, expected):
    assert says_when(text) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("What did Bo cook on 7 July, 2023?", "What did Bo cook?"),
        ("What did Bo cook between March 3 and March 10, 2023?", "What did Bo cook?"),
        ("¿Qué cociné en marzo de 2023?", "¿Qué cociné?"),
        ("What did Bo cook on 7 July?", "What did Bo cook on 7 July?"),
        ("Where is order 2023?", "Where is order 2023?"),
    ],
)
def test_without_dates(text, expected):
    assert without_dates(text) == expected


PIECES = sorted({word for all in SAYINGS.values() for word in all.replace("|", " ").split()})


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join))
def test_any_mix_of_words_gives_periods_that_run_forwards(text):
    assert all(start < end for start, end in periods(text, WEDNESDAY))
    assert len(without_dates(text)) <= len(text)


def test_the_slow_parser_is_never_imported():
    code = (
        "import sys; from memory_plugins._text.dates import periods;"
        "assert periods('ayer', 0) and 'dateparser' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
