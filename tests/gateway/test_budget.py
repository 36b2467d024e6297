"""The cap holds whatever happens, and what it allows goes to finishing runs."""

import asyncio
import random

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from pytest_forklab.gateway.budget import IDLE_SECONDS, Budget
from pytest_forklab.gateway.order import Halt, Refusal

from .support import Buying, SkippingLoop, message, now, respond

RUNS = st.integers(0, 4)
AMOUNTS = st.sampled_from([0.0, 0.125, 0.25, 0.5, 1.0, 3.0])


class BudgetMachine(RuleBasedStateMachine):
    """Calls, batches, lost replies, ends and a halt in any order, against a bill that is kept apart."""

    @initialize(cap=st.sampled_from([0.0, 1.0, 2.0, 6.0]))
    def begin(self, cap):
        self.loop, self.halt = SkippingLoop(), Halt()
        self.budget = Budget(cap, self.halt)
        self.bill, self.held, self.calls = 0.0, [], []

    def do(self, action, seconds=0.001):
        async def step():
            action()
            await asyncio.sleep(seconds)

        self.loop.run_until_complete(step())

    async def attempt(self, run, amount):
        try:
            await self.budget.start(run, amount)
            await self.budget.reserve(run, amount)
        except Refusal:
            return
        self.held.append((run, amount))

    @rule(run=RUNS, amount=AMOUNTS, begun=st.booleans())
    def call(self, run, amount, begun):
        self.do(lambda: self.budget.enter(run, run % 2, begun=begun))
        self.do(lambda: self.calls.append(asyncio.create_task(self.attempt(run, amount))))

    @rule(amounts=st.dictionaries(RUNS, AMOUNTS, min_size=1))
    def batch(self, amounts):
        for run in amounts:
            self.do(lambda run=run: self.budget.enter(run, run % 2, begun=False, batch=True))
        chosen, refused = self.budget.choose(amounts)
        total = sum(amounts[run] for run in chosen)
        assert chosen or refused
        assert total <= self.budget.left
        self.do(lambda: self.calls.append(asyncio.create_task(self.attempt(None, total))))

    @precondition(lambda self: self.held)
    @rule(which=st.integers(0, 9), share=st.sampled_from([0.0, 0.25, 1.0, None]))
    def reply(self, which, share):
        run, amount = self.held.pop(which % len(self.held))
        self.bill += amount * (1 if share is None else share)
        self.do(lambda: self.budget.settle(run, amount, None if share is None else amount * share))

    @rule(run=RUNS)
    def end(self, run):
        self.do(lambda: self.budget.end(run))

    @rule()
    def idle(self):
        self.do(lambda: None, 2 * IDLE_SECONDS)

    @precondition(lambda self: len(self.calls) > 8)
    @rule()
    def stop(self):
        self.do(lambda: self.halt.set("Stopped.", "stopped"))
        assert all(call.done() for call in self.calls)

    @invariant()
    def the_cap_holds(self):
        held = sum(amount for _, amount in self.held)
        assert self.bill + held <= self.budget.cap
        assert (self.budget.spent + self.budget.doubtful, self.budget.reserved) == (self.bill, held)

    def teardown(self):
        """Nothing waits for ever, even for a run that never ends."""
        for _ in range(len(self.calls)):
            while self.held:
                self.reply(0, 0.25)
            self.idle()
        assert [call.result() for call in self.calls] == [None] * len(self.calls)
        self.loop.close()


TestBudget = BudgetMachine.TestCase
TestBudget.settings = settings(max_examples=100, stateful_step_count=30, deadline=None, derandomize=True)


@pytest.mark.parametrize("turns", [lambda rng: 30, lambda rng: rng.choice([1, 20, 30, 40])], ids=["alike", "unlike"])
def test_long_runs_that_the_cap_cannot_all_cover_are_finished_one_after_another(answer_with, turns):
    """Each turn adds 5 kB to the history, so 30 turns cost USD 1.20."""

    async def answer(body):
        await asyncio.sleep(rng.uniform(1, 2))
        return respond(message(len(body["system"]) // 4, 100))

    async def run(number, calls):
        try:
            for turn in range(calls):
                await study.gateway.buy(study.order(run=number, system="x" * 5000 * (turn + 1), max_tokens=200))
            return sum(line["cost_usd"] for line in study.journal if line["repeat"] == number)
        except Refusal as refusal:
            return refusal.cause
        finally:
            study.gateway.end(number)

    async def every_run():
        return await asyncio.gather(*(run(number, turns(rng)) for number in range(40)))

    rng = random.Random(0)
    answer_with(answer)
    study = Buying()
    ends = study.finish(every_run(), SkippingLoop)
    assert 9 < study.gateway.spent <= 10
    assert sum(end for end in ends if end != "cap") > 5


def test_a_run_that_makes_no_more_calls_holds_no_other_back(answer_with):
    async def answer(body):
        return respond(message())

    async def both():
        await study.call(run="waits for a lock", max_tokens=60_000)
        began = now()
        await study.call(run="holds the lock", max_tokens=60_000)
        return now() - began

    answer_with(answer)
    study = Buying(cap=1)
    assert IDLE_SECONDS <= study.finish(both(), SkippingLoop) < 2 * IDLE_SECONDS
    assert len(study.journal) == 2


def test_a_call_is_bought_once_whoever_asks_and_whoever_leaves(answer_with):
    async def answer(body):
        await asyncio.sleep(1)
        return respond(message())

    async def crash_and_rerun():
        order = study.order()
        first = asyncio.create_task(study.gateway.buy(order))
        await asyncio.sleep(0.5)
        first.cancel()
        study.gateway.end(order.run)
        return await study.gateway.buy(order)

    answer_with(answer)
    study = Buying()
    assert [study.finish(crash_and_rerun(), SkippingLoop)] == study.journal
