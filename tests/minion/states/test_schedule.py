from states import Node


def test_schedule_states_converge(fleet):
    minion = fleet.start("web1", schedule={"old": {"function": "test.ping", "days": 1}}).minions["web1"]
    node = Node(fleet.folder / "node")
    node.call = lambda *words: minion.call("--local", "--file-root", node.files, "--out=json", *words).stdout

    def entries():
        listed = fleet.client.cmd("web1", "schedule.list")["web1"]
        return {name: (entry.get("args"), entry["enabled"]) for name, entry in listed.items()}

    sls = """
        tidy: {schedule.present: [function: test.echo, job_args: [hi], hours: 6]}
        pause: {schedule.disabled: [name: tidy]}
        old: schedule.absent
        """
    node.converges(sls, entries)
    assert entries() == {"tidy": (["hi"], False)}
