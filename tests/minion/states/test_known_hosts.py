import subprocess


def keygen(*words):
    return subprocess.run(["ssh-keygen", *words], capture_output=True, text=True).stdout


def present(sshd, more):
    return f"it: {{ssh_known_hosts.present: [name: 127.0.0.1, port: {sshd.port}, config: @/known, {more}]}}"


def test_only_the_key_with_the_fingerprint_is_trusted(area, sshd):
    wrong, right, md5 = (
        keygen("-l", "-E", kind, "-f", sshd.folder / name).split()[1]
        for kind, name in (("sha256", "identity"), ("sha256", "ed25519"), ("md5", "ed25519"))
    )
    assert area.apply(present(sshd, f"fingerprint: '{wrong}'"))["it"]["result"] is False
    assert area.names() == []
    area.converges(present(sshd, f"fingerprint: '{right}'"))
    [line] = (area / "known").read_text().splitlines()
    assert line.startswith("|1|") and line.endswith(sshd.host_keys["ed25519"])
    assert line in keygen("-F", f"[127.0.0.1]:{sshd.port}", "-f", area / "known")
    again = area.apply(present(sshd, f"fingerprint: '{md5[4:]}', fingerprint_hash_type: md5"))["it"]
    assert (again["result"], again["changes"]) == (True, {})
    [offered] = area.node.evaluate(f"ssh.recv_known_host_entries('127.0.0.1', port={sshd.port})")
    assert {f"{entry['enc']} {entry['key']}" for entry in offered} == set(sshd.host_keys.values())


def test_a_key_is_replaced_and_removed_and_other_lines_stay(area, sshd):
    old, (enc, key) = (sshd.folder / "identity.pub").read_text().strip(), sshd.host_keys["ed25519"].split()
    others = f"# note\n@revoked web {old}\n"
    area.put({"known": f"{others}web,db {old}"})
    area.converges(
        f"web: {{ssh_known_hosts.present: [key: {key}, enc: {enc}, config: @/known, hash_known_hosts: False]}}"
    )
    assert (area / "known").read_text() == f"{others}db {old}\nweb {enc} {key}\n"
    changes = area.converges("web: {ssh_known_hosts.absent: [config: @/known]}")["web"]["changes"]
    assert (changes["old"][0]["key"], changes["new"]) == (key, None)
    assert (area / "known").read_text() == f"{others}db {old}\n"


def test_a_given_key_must_have_the_fingerprint_beside_it(area, sshd):
    wrong, right = (keygen("-l", "-f", sshd.folder / name).split()[1] for name in ("identity", "ed25519"))
    enc, key = sshd.host_keys["ed25519"].split()
    [fault] = area.apply(present(sshd, f"key: {key}, enc: {enc}, fingerprint: '{wrong}'"))
    assert "does not have the fingerprint" in fault
    area.converges(present(sshd, f"key: {key}, enc: {enc}, fingerprint: '{right}'"))


def test_a_placeholder_is_written_with_a_warning_and_counts_as_no_key(area, sshd):
    report = area.converges(present(sshd, "key: TODO1, enc: ssh-ed25519, fingerprint: 'aa:bb'"))["it"]
    assert "is not a public SSH key" in report["warnings"][0]
    assert (area / "known").read_text().endswith(" ssh-ed25519 TODO1\n")
    area.converges(present(sshd, "enc: ssh-ed25519"))
    [line] = (area / "known").read_text().splitlines()
    assert line.endswith(sshd.host_keys["ed25519"])
