"""Shipping the event log to returners."""

import signal

from fleet import wait_until


def start(fleet, web, **settings):
    shipping = {"event_return": "webhook", "event_return_whitelist": ["myco/*"], "webhook.url": web.url}
    fleet.master.configure(**shipping | settings)
    fleet.start("web1")


def send(fleet, *names):
    for name in names:
        assert fleet.client.cmd("web1", "event.send", [f"myco/{name}"]) == {"web1": True}


def batches(web):
    return [[event["tag"].removeprefix("myco/") for event in batch] for batch in web.accepted]


def test_filtered_events_go_in_full_batches_then_by_age_and_the_rest_at_shutdown(fleet, web):
    start(fleet, web, event_return_blacklist=["*/noise"], event_return_queue=3, event_return_queue_max_seconds=0)
    send(fleet, "a", "noise", *"bcdefg")
    wait_until(lambda: len(web.accepted) == 2)
    fleet.master.reload(event_return_queue_max_seconds=0.2)
    wait_until(lambda: len(web.accepted) == 3)
    fleet.master.reload(event_return_queue_max_seconds=0)
    send(fleet, "h", "i")
    assert fleet.master.stop() == 0
    assert batches(web) == [list("abc"), list("def"), ["g"], list("hi")]
    fleet.master.start().stop()
    assert len(web.accepted) == 4


def test_shipping_resumes_after_an_outage_and_a_crash_and_holds_up_no_other_returner(fleet, web):
    (fleet.folder / "mine.py").write_text(
        "def event_return(events):\n"
        "    with open(__opts__['config_dir'] + '/tags', 'a') as tags:\n"
        "        tags.writelines(event['tag'] + '\\n' for event in events)\n"
    )
    start(fleet, web, event_return=["webhook", "mine"], returner_dirs=[str(fleet.folder)])
    send(fleet, "a")
    wait_until(lambda: web.accepted)
    web.status = 503
    send(fleet, "b", "c")
    fleet.master.wait_for_log("has not taken its events")
    tags = fleet.master.folder / "tags"
    wait_until(lambda: tags.exists() and tags.read_text().split() == ["myco/a", "myco/b", "myco/c"])
    fleet.master.restart(signal.SIGKILL)
    fleet.wait_online("web1")
    send(fleet, "d")
    fleet.master.wait_for_log("has not taken its events", 2)
    web.status = 200
    fleet.master.wait_for_log("is taking events again")
    assert batches(web) == [["a"], ["b", "c", "d"]]


def test_a_new_returner_starts_from_now_and_one_that_hangs_does_not_prevent_a_stop(fleet, web):
    (fleet.folder / "hangs.py").write_text("import time\ndef event_return(events):\n    time.sleep(600)\n")
    start(fleet, web, event_return=[], returner_dirs=[str(fleet.folder)], returner_timeout=3)
    send(fleet, "before")
    fleet.master.reload(event_return="hangs,webhook")
    send(fleet, "after")
    assert fleet.master.stop() == 0
    assert batches(web) == [["after"]]
    assert "returner_timeout" in fleet.master.log
