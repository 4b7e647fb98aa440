import json

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "pipe", "version": "1"}}


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}, ensure_ascii=False)


def append(number, content):
    return request(
        number, "tools/call", name="write_file", arguments={"path": "é.md", "content": content, "append": True}
    )


def test_piped_requests_are_all_answered_in_utf_8_and_nothing_else_is_printed(scratch):
    scratch.env |= {"PYTHONIOENCODING": "cp1252", "PYTHONUTF8": "0"}
    lines = [request(0, "initialize", **HELLO), "not JSON", append(99, "?").replace("?", "\\ud800")]
    lines += [append(n, f"森{n}") for n in range(1, 31)]
    replies = [
        json.loads(line) for line in scratch.run("serve", stdin="\n".join([*lines, ""]).encode()).stdout.splitlines()
    ]
    assert {reply["id"]: "result" in reply for reply in replies} == dict.fromkeys(range(31), True) | {99: False}
    assert scratch.run("cat", "é.md").out.split("\n") == [f"森{n}" for n in range(1, 31)]


def test_a_bad_config_stops_the_start(scratch):
    scratch.configure("contxt: [a.md]")
    done = scratch.run("serve", status=2)
    assert (done.out, done.err) == ("", "agentshelf: <root>/config.yaml:2: Unknown key contxt. Did you mean context?\n")
    assert not scratch.store.exists()
