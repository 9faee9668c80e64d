"""Turning what the meters read into dollars, model by model."""

from __future__ import annotations

from context_lifecycle.hosts.metering import TOKEN_KINDS, Request
from context_lifecycle.spend.days import Spent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from context_lifecycle.hosts.metering import ClientTotal, Meter
    from context_lifecycle.spend.prices import PriceList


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
        """Charge what the client counted and no line showed, such as a web search's request."""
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
        """Its tokens, cached tokens and dollars. The config's prices beat the client's."""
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
    """For each model that has no price, the sum of its requests."""
    return [Request(model=model).replace(**sums) for model, sums in meter.unpriced.items()]
