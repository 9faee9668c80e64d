"""Bringing a session's tokens and dollars up to date from its hosts' transcripts."""

from __future__ import annotations

import os
import time

from context_lifecycle.errors import InvalidFile
from context_lifecycle.guard import budgets
from context_lifecycle.hosts.events import GATES, Event
from context_lifecycle.hosts.metering import TOKEN_KINDS, Meter, Request
from context_lifecycle.hosts.registry import adapter_for
from context_lifecycle.io.files import append_line, read_bytes, read_state, remove, write_state
from context_lifecycle.spend import days
from context_lifecycle.spend.days import Spent
from context_lifecycle.spend.prices import PriceList
from context_lifecycle.text import one_line, timestamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from context_lifecycle.hosts.events import Adapter
    from context_lifecycle.hosts.metering import ClientTotal
    from context_lifecycle.session.state import Session

_APPEARS_WITHIN_SECONDS = 1.0  # a client writes its transcript a moment after it starts
_WRITTEN_WITHIN_SECONDS = 3.0  # a late transcript's batches are about a second apart
# What a response that is not on the disk yet is taken to add to the context, and to cost, at most.
_UNREAD_GROWTH_TOKENS, _UNREAD_USD_A_TOKEN = 30_000, 1e-5


class Bill:
    """What one look at a session's transcripts adds."""

    def __init__(self, prices: PriceList) -> None:
        self.prices = prices
        self.models: dict[str, Spent] = {}
        self.estimates: dict[str, str] = {}  # each unlisted model, and whose price it was given

    def charge(self, meter: Meter, request: Request, times: int = 1) -> None:
        usd = self._cost(request)
        if usd is None:
            waiting = meter.unpriced.get(request.model, {})
            meter.unpriced[request.model] = {
                kind: waiting.get(kind, 0) + getattr(request, kind) * times for kind in TOKEN_KINDS
            }
        tokens = request.tokens * times
        self._add(meter, request.model, tokens, (usd or 0.0) * times, tokens if usd is None else 0)

    def charge_unpriced(self, meter: Meter) -> None:
        """Someone may have added the price that was missing."""
        for request in unpriced_requests(meter):
            if (usd := self._cost(request)) is not None:
                del meter.unpriced[request.model]
                self._add(meter, request.model, 0, usd, -request.tokens)

    def settle(self, main: Meter, conversation: Sequence[Meter], total: ClientTotal) -> None:
        """Charges what the client counted and no line showed, such as a web search's request."""
        if not total.requests or (main.since and main.inherited is None):
            return  # there is no telling how much of it an earlier session paid for
        totals = zip(self.worth(total), main.inherited or (0, 0, 0), strict=True)
        owed = [whole - inherited for whole, inherited in totals]
        tokens = max(0, int(owed[0]) - sum(meter.tokens for meter in conversation))
        main.cached += max(0, int(owed[1]) - sum(meter.cached for meter in conversation))
        main.tokens += tokens
        usd = max(0.0, owed[2] - sum(meter.usd for meter in conversation))
        is_priced = not any(meter.unpriced or meter.predates_dollars for meter in conversation)
        if tokens or (is_priced and usd > 1e-6):
            model = max(total.requests, key=lambda request: request.tokens).model
            self._add(main, model, tokens, usd if is_priced else 0.0, 0)

    def worth(self, total: ClientTotal) -> tuple[int, int, float]:
        """Returns its tokens, cached tokens and dollars. The config's prices beat the client's."""
        requests, usd = total.requests, total.usd
        if usd is None or any(self.prices.override(request.model) for request in requests):
            usd = sum(self._cost(request) or 0.0 for request in requests)
        return sum(r.tokens for r in requests), sum(r.cache_read for r in requests), usd

    def _cost(self, request: Request) -> float | None:
        price = self.prices.price(request.model)
        if price and price.estimated_from:
            self.estimates[request.model] = price.estimated_from
        return price.of(request) if price else None

    def _add(self, meter: Meter, model: str, tokens: int, usd: float, unpriced: int) -> None:
        meter.usd += usd
        added = Spent(tokens=tokens, usd=usd, unpriced=unpriced)
        self.models[model] = self.models.get(model, Spent()).plus(added)


def unpriced_requests(meter: Meter) -> list[Request]:
    """Sums up the requests of each model that has no price."""
    return [Request(model=model).replace(**sums) for model, sums in meter.unpriced.items()]


class _ResponseIds:
    """The responses that any of the session's transcripts has paid for."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._saved: bytes | None = None
        self._fresh: dict[str, None] = {}

    def __contains__(self, response_id: str) -> bool:
        if self._saved is None:
            self._saved = b"\n" + (read_bytes(self.path) or b"")
        return response_id in self._fresh or f"\n{response_id!a}\n".encode() in self._saved

    def add(self, response_id: str) -> None:
        self._fresh[response_id] = None

    def save(self) -> None:
        if self._fresh:
            append_line(self.path, "\n".join(map(ascii, self._fresh)))


def count_usage(session: Session, event: Event, *, inherits: bool = False) -> dict[str, Meter]:
    """The caller holds the lock. `inherits`: a new transcript opens with an earlier one's past.

    The totals follow from the meters, so a crash between saving the two counts nothing twice.
    """
    saved = read_state(session.paths.meters)
    meters = {name: Meter(**state) for name, state in saved.items()}
    adapter = adapter_for(event.runtime)
    if not (event.transcript or event.agent_transcript):
        problem = "the client keeps no transcript" if _is_limited(session) else ""
        session.totals = session.totals.replace(usage_problem=problem)
        return meters
    inherits = inherits and os.path.basename(event.transcript) not in saved
    main = _find_transcripts(meters, event, adapter, inherits=inherits)
    if main and not main.offset and event.call and _is_limited(session):
        _wait_to_grow(main.path, -1, _APPEARS_WITHIN_SECONDS)
    if main and adapter.writes_late and event.name in GATES and _is_limited(session):
        _catch_up(session, main)
    if not saved:
        remove(session.paths.responses)
    batches = main.batches if main else 0
    past = main if inherits else None
    bill, counted = Bill(PriceList(session.policy.prices)), _ResponseIds(session.paths.responses)
    for meter in meters.values():
        bill.charge_unpriced(meter)
    own = [meter for meter in meters.values() if meter.runtime == event.runtime]
    problem = _read(own, adapter, counted, bill, due=main if event.call else None, past=past)
    days.post(session, bill.models)  # first, so that a crash here errs towards the cap
    if (states := {name: vars(meter) for name, meter in meters.items()}) != saved:
        write_state(session.paths.meters, states)
    counted.save()
    _update_totals(session, meters.values(), main, problem if _is_limited(session) else "")
    _mention_estimates(session, bill)
    if main and main.batches:
        refusals = session.totals.batch_refusals if main.batches == batches else 0
        session.totals = session.totals.replace(marks_batches=True, batch_refusals=refusals)
    return meters


def count_last_usage(session: Session) -> None:
    """Counts what is left once the client has gone, perhaps without a last hook."""
    with session:
        before = session.totals
        for name, state in read_state(session.paths.meters).items():
            if state.get("conversation") == name:
                event = Event(name="", runtime=state["runtime"], transcript=state["path"])
                count_usage(session, event)
        if session.totals != before:
            session.record("bookkeeping")


def give_up_conversation(session: Session, transcript: str) -> None:
    """Another session goes on with it. This one pays for it up to here, and reads it no further."""
    conversation = os.path.basename(transcript)
    with session:
        count_last_usage(session)
        states = read_state(session.paths.meters)
        for name in [n for n in states if states[n].get("conversation") == conversation]:
            retired = states.pop(name) | {"runtime": "", "conversation": ""}
            states[f"{name} {session.now}"] = retired
        write_state(session.paths.meters, states)


def _find_transcripts(
    meters: dict[str, Meter], event: Event, adapter: Adapter, *, inherits: bool
) -> Meter | None:
    """Gives each of the event's transcripts a meter. Returns the main one's."""
    conversation = os.path.basename(event.transcript)
    for path in filter(None, (event.transcript, *adapter.subagent_transcripts(event))):
        name = os.path.basename(path)  # entering a worktree moves the file
        if name not in meters:
            meters[name] = Meter(since=timestamp(time.time()) if inherits else "")
        meter = meters[name]
        meter.path, meter.runtime = path, event.runtime
        meter.conversation = conversation or meter.conversation
    return meters.get(conversation)


def _read(
    meters: list[Meter],
    adapter: Adapter,
    counted: _ResponseIds,
    bill: Bill,
    *,
    due: Meter | None,
    past: Meter | None,
) -> str:
    """Advances every meter, and says what could not be read.

    `due` must exist by now. Whatever `past` already holds was paid for by an earlier session.
    """
    problems = []
    client_totals: list[tuple[Meter, ClientTotal]] = []
    for meter in meters:
        try:
            charges, total = meter.advance(adapter.read_usage, counted)
        except (OSError, ValueError) as error:
            if meter is due:
                problems.append((meter, f"cannot be read ({getattr(error, 'strerror', error)})"))
            continue
        if meter is past and meter.offset:
            meter.tokens, meter.cached = 0, 0
            meter.inherited = bill.worth(total) if total else (0, 0, 0)
            meter.since = meter.since if meter.running is None and not meter.open else ""
            continue
        for times, request in charges:
            bill.charge(meter, request, times)
        problems += [(meter, meter.problem)] if meter.problem else []
        client_totals += [(meter, total)] if total else []
    for main, total in client_totals:
        bill.settle(main, [m for m in meters if m.conversation == main.conversation], total)
    return next((f"the transcript {meter.path} {fault}" for meter, fault in problems), "")


def _update_totals(
    session: Session, meters: Collection[Meter], main: Meter | None, problem: str
) -> None:
    """The totals hold the workers' use too, so each moves by as much as the session's own part."""
    totals = session.totals
    tokens = max(totals.own_tokens, sum(meter.tokens for meter in meters))
    cached = max(totals.own_cached, sum(meter.cached for meter in meters))
    usd = max(totals.own_usd, round(sum(meter.usd for meter in meters), 8))
    waiting = [request for meter in meters for request in unpriced_requests(meter)]
    unpriced = sum(request.tokens for request in waiting)
    session.totals = totals.replace(
        tokens=totals.tokens + tokens - totals.own_tokens,
        cache_read_tokens=totals.cache_read_tokens + cached - totals.own_cached,
        usd=round(totals.usd + usd - totals.own_usd, 8),
        unpriced=max(0, totals.unpriced + unpriced - totals.own_unpriced),
        own_tokens=tokens,
        own_cached=cached,
        own_usd=usd,
        own_unpriced=unpriced,
        unpriced_model=one_line(waiting[0].model or "that gave no name", 80) if waiting else "",
        context_tokens=main.context if main else totals.context_tokens,
        usage_problem=problem,
    )


def _mention_estimates(session: Session, bill: Bill) -> None:
    if not bill.estimates or session.totals.is_estimate:
        return
    session.totals = session.totals.replace(is_estimate=True)
    if "usd" in (session.policy.daily or ()) or any(h.terms.limits.usd for h in session.holders):
        model, relative = next(iter(bill.estimates.items()))
        session.notice(
            f"Dollars are an estimate: {one_line(model, 80)} has no listed price, so it is priced "
            f"as {relative}. `prices:` in the config sets its own."
        )


def _is_limited(session: Session) -> bool:
    """The daily caps leave alone a plain process, which has no usage to read."""
    is_capped = bool(session.policy.daily) and session.totals.runtime != "plain"
    return is_capped or budgets.needs_transcript(session.holders)


def _catch_up(session: Session, meter: Meter) -> None:
    """Waits for a late transcript's next batch, if the responses in it could reach a limit."""
    size = _size_of(meter.path)
    meter.unread_calls = meter.unread_calls + 1 if size == meter.size_at_call else 0
    if meter.unread_calls and _could_reach_a_limit(session, meter.unread_calls + 1):
        size = _wait_to_grow(meter.path, size, _WRITTEN_WITHIN_SECONDS)
        meter.unread_calls = 0
    meter.size_at_call = size


def _could_reach_a_limit(session: Session, responses: int) -> bool:
    growth = responses * _UNREAD_GROWTH_TOKENS
    tokens = responses * session.totals.context_tokens + growth
    most = {"context_tokens": growth, "tokens": tokens, "usd": tokens * _UNREAD_USD_A_TOKEN}
    try:
        today = [days.today(session.policy.daily)] if session.policy.daily else []
    except InvalidFile:
        return False  # the daily cap refuses the call for that
    holders = (*session.holders, *today)
    left = {budget: budgets.least_left(holders, budget, session.now) for budget in most}
    return any(amount and amount <= most[budget] for budget, amount in left.items())


def _wait_to_grow(path: str, size: int, seconds: float) -> int:
    deadline = time.monotonic() + seconds
    while _size_of(path) == size and time.monotonic() < deadline:
        time.sleep(0.02)
    return _size_of(path)


def _size_of(path: str) -> int:
    return os.path.getsize(path) if os.path.exists(path) else -1
