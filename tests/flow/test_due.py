"""What is due for a task when nobody has asked for anything."""

from datetime import timedelta

import pytest

from tests.support.states import FLOW, NOW, PIPELINE, shipped, state_with
from vibegit.flow import due, respins
from vibegit.flow.due import Need
from vibegit.flow.state import MAX_RESPINS, Status

SECOND = timedelta(seconds=1)


@pytest.mark.parametrize(
    ("status", "need"),
    [
        (Status.QUEUED, Need.RUN),
        (Status.INTERRUPTED, Need.REVIVE),
        (Status.FAILED, Need.REQUEUE),
        (Status.PAUSED, None),
        (Status.BLOCKED, None),
        (Status.READY, None),
    ],
)
def test_what_each_status_needs(status, need):
    assert due.need(state_with(status), NOW) is need


def test_a_pause_ends_at_its_time():
    state = state_with(Status.PAUSED).but(resume_at=NOW)

    assert due.need(state, NOW - SECOND) is None
    assert due.need(state, NOW) is Need.RUN


def test_a_failed_task_is_requeued_only_where_that_is_allowed():
    assert due.need(state_with(Status.FAILED), NOW, may_requeue=False) is None


def test_a_failed_task_that_has_shipped_is_not_requeued():
    assert due.need(state_with(Status.FAILED, shipped="head"), NOW) is None


def test_a_run_that_has_just_stopped_starts_again_only_on_request():
    assert due.need(state_with(Status.FAILED), NOW, has_run=True) is None
    assert due.need(state_with(Status.FAILED, asked_to_resume=True), NOW, has_run=True) is Need.RUN


@pytest.mark.parametrize(("need", "limit"), [(Need.REQUEUE, 2), (Need.REVIVE, 3)])
def test_a_run_is_blocked_after_its_last_automatic_retry(need, limit):
    state = state_with(Status.FAILED)
    for _ in range(limit):
        state = due.retry(state, need, FLOW, PIPELINE).state
        assert state.status is not Status.BLOCKED

    assert due.retry(state, need, FLOW, PIPELINE).state.status is Status.BLOCKED


def test_a_run_that_saves_work_is_revived_any_number_of_times():
    state = state_with(Status.INTERRUPTED)
    for _ in range(2 * due.MAX_STALLS):
        state = due.retry(state.noted("The coder", "Progress"), Need.REVIVE, FLOW, PIPELINE).state

    assert state.status is Status.INTERRUPTED


def test_a_respin_waits_out_its_quiet_period():
    state = respins.postponed(shipped("Shout"), NOW)

    assert not due.respin_is_due(state, NOW - SECOND, has_unread_comment=False)
    assert due.respin_is_due(state, NOW, has_unread_comment=False)


def test_a_respin_waits_for_an_unread_comment():
    assert not due.respin_is_due(respins.postponed(shipped("Shout"), NOW), NOW, has_unread_comment=True)


def test_a_respin_that_was_asked_for_starts_at_once():
    assert due.respin_is_due(shipped("Shout").respins_with(asked=True), NOW, has_unread_comment=True)


def test_no_respin_starts_by_itself_after_the_limit():
    state = respins.postponed(shipped("Shout"), NOW).respins_with(count=MAX_RESPINS)

    assert not due.respin_is_due(state, NOW, has_unread_comment=False)


def test_red_checks_start_two_respins_and_no_third():
    state = shipped()
    for head in ("first", "second"):
        state = state.tracking_with(shipped=head)
        assert due.may_respin_for_checks(state, PIPELINE, head)
        state = respins.for_red_checks(state, [], NOW).state

    assert not due.may_respin_for_checks(state.tracking_with(shipped="third"), PIPELINE, "third")


def test_red_checks_count_once_for_a_commit():
    assert not due.may_respin_for_checks(respins.for_red_checks(shipped(), [], NOW).state, PIPELINE, "head")


def test_red_checks_on_a_commit_that_vibe_has_not_seen_start_no_respin():
    assert not due.may_respin_for_checks(shipped(), PIPELINE, "other")


def test_a_timer_expires_in_one_poll_only():
    state = state_with(Status.PAUSED).but(resume_at=NOW)

    assert due.timer_expired(state, NOW - SECOND, NOW)
    assert not due.timer_expired(state, NOW, NOW + SECOND)


def test_comments_on_a_cancelled_task_are_looked_for_during_a_week():
    state = state_with(Status.CANCELLED)

    assert due.is_listening(state, NOW + timedelta(days=6))
    assert not due.is_listening(state, NOW + timedelta(days=7))
