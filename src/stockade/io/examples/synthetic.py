"""Writes made-up mail from sentence patterns, for an example that works offline."""

import random
import re
from collections.abc import Iterable

_SLOT = re.compile(r"\{(\w+)\}")

_FILLERS = {
    "day": "Monday, Tuesday, Wednesday, Thursday, Friday, tomorrow, today, next week",
    "time": "this morning, after lunch, before noon, this afternoon, tonight, by the weekend",
    "paper": "report, agenda, budget, draft, contract, proposal, schedule, forecast, invoice, "
    "summary, spreadsheet, presentation, checklist, roadmap",
    "team": "finance, legal, design, support, research, sales, engineering, operations, security",
    "event": "meeting, review, workshop, interview, training, demo, seminar, call, audit, launch",
    "place": "conference room, library, main office, cafeteria, lab, warehouse, lobby, studio",
    "system": "server, database, printer, website, build, backup, network, dashboard, calendar",
    "state": "slow, fixed, offline, ready, broken, updated, stable, delayed, approved, finished",
    "outing": "dinner, picnic, concert, hike, match, film, birthday party, bike ride, barbecue",
    "goods": "watches, pills, software, handbags, vitamins, phones, jewellery, perfume, laptops, "
    "sunglasses, supplements, ink cartridges",
    "praise": "amazing, exclusive, incredible, unbeatable, genuine, premium, special, luxury, "
    "secret, fantastic",
    "prize": "prize, jackpot, voucher, cruise, bonus, reward, gift card, holiday, refund",
    "money": "cash, income, profit, savings, dollars, wealth, bitcoin, earnings",
    "loan": "loan, mortgage, credit card, insurance, investment, pension plan",
    "hurry": "now, immediately, today, before midnight, within hours, while stocks last",
    "account": "account, mailbox, password, wallet, subscription, membership, payment, profile",
    "trouble": "suspended, locked, expired, blocked, cancelled, compromised, restricted",
    "number": "10, 15, 20, 25, 30, 40, 50, 75, 90",
}

_HAM_SUBJECTS = """\
Notes from the {team} {event}
Re: {paper} for {day}
The {system} is {state}
{outing} {day}?
Question about the {paper}
Moving the {event} to {day}
Your {account} receipt"""

_SPAM_SUBJECTS = """\
{praise} {goods} at {number} percent off
Claim your {prize} {hurry}
Your {account} has been {trouble}
Earn extra {money} from home
Lowest {loan} rates
Urgent: confirm your {account}
Re: your {paper}"""

_SHARED_SUBJECTS = """\
Quick question
An update for you
Reminder for {day}
Following up
Good news
About your order"""

_HAM = """\
I have attached the {paper} that we discussed at the {event}.
Could you send your comments on the {paper} {time}?
The {team} team has moved the {event} to {day}.
We booked the {place} for the {event}, so bring your notes.
It looks as if the {system} is {state} again.
Thanks for checking the figures in the {paper}.
I think we should ask {team} before we change the {system}.
Are you free for a {outing} {day}?
Sorry, my train is late and I will miss the start of the {event}.
The minutes are in the shared folder, next to the old {paper}.
My colleague found two mistakes in the second table.
We agreed to postpone the decision until the {paper} is {state}.
The children loved the {outing}, and the weather held.
Who is taking over the {system} while I am on leave?
The tests passed after the patch, although one warning remains.
Our manager wants a shorter {paper} for the quarterly {event}.
I left the keys and the parking permit in the {place}.
Shall we go through the open questions over coffee {time}?"""

_SPAM = """\
Buy {praise} {goods} at the cheapest prices online.
You have been selected to receive a free {prize}.
Click the link below to claim your {prize} {hurry}.
Make {praise} {money} from home with no experience.
Your {account} will be {trouble} unless you verify it {hurry}.
You are approved for a low interest {loan}, whatever your credit history.
Save {number} percent on {goods}, with discreet worldwide shipping.
This {praise} offer is limited, so order {hurry}.
Congratulations, you are our lucky winner!
Lose weight fast with a miracle formula that doctors recommend.
Double your {money} in {number} days, guaranteed and without risk.
Send your bank details so that we can transfer the unclaimed funds.
Thousands of satisfied customers already enjoy our {goods}.
No prescription, no hidden fees and no obligation.
To unsubscribe from these promotions, reply with the word remove.
Play at our casino and collect a welcome {prize}.
We detected unusual activity, so log in to restore your {account}.
Get out of debt and refinance your {loan} {hurry}."""

_SHARED = """\
Please let us know if you have any questions.
I hope that you are having a good week.
More information is available on the website.
We look forward to hearing from you {day}.
This is a reminder about the message we sent last month.
Your order should arrive {day}.
You can reach us by phone or email {time}.
Please read the details and reply when you can.
It only takes about {number} minutes.
Feel free to forward this to anyone who may be interested.
The price and the delivery address are shown in the {paper}.
There is a new version of the form to fill in."""

_GREETINGS = ("Hello,", "Hi,", "Hi all,", "Good morning,", "Dear customer,", "Dear friend,")
_FAREWELLS = ("Thanks", "Best regards", "Kind regards", "Sincerely", "Cheers", "See you soon")


def synthetic_mail(is_spam: Iterable[bool], seed: int) -> list[str]:
    """One mail for each class given: a subject, an empty line and a body."""
    chance = random.Random(seed)
    return [_mail(spam, chance) for spam in is_spam]


def _mail(is_spam: bool, chance: random.Random) -> str:
    # Spam borrows office talk and ham quotes offers, each mail to its own degree. That overlap
    # is what keeps a model imperfect and makes some evasions cheap and others dear.
    borrowed = chance.betavariate(1, 12)
    weights = (borrowed, 1 - borrowed, 0.5) if is_spam else (1 - borrowed, borrowed, 0.5)
    [subjects] = chance.choices((_HAM_SUBJECTS, _SPAM_SUBJECTS, _SHARED_SUBJECTS), weights)
    pools = chance.choices((_HAM, _SPAM, _SHARED), weights, k=chance.randint(3, 9))
    patterns = dict.fromkeys(chance.choice(pool.splitlines()) for pool in pools)
    subject = _filled(chance.choice(subjects.splitlines()), chance)
    body = " ".join(_filled(pattern, chance) for pattern in patterns)
    return "\n\n".join((subject, chance.choice(_GREETINGS), body, chance.choice(_FAREWELLS)))


def _filled(pattern: str, chance: random.Random) -> str:
    sentence = _SLOT.sub(lambda slot: chance.choice(_FILLERS[slot[1]].split(", ")), pattern)
    return sentence[0].upper() + sentence[1:]
