"""A small ACP agent for the keeper's tests. A turn's text says what it does."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def write(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def say(text):
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    write(method="session/update", params={"update": update})


def act(verb, amount="0"):
    with Path("turns").open("a") as turns:
        print(verb, file=turns)
    match verb:
        case "count":
            for number in range(int(amount)):
                say(f"{number} ")
        case "flood":
            for _ in range(int(amount)):
                say("x" * (1 << 20))
            Path("flooded").touch()
        case "overlong":
            say("x" * (33 << 20))
        case "ask":
            options = [{"kind": "allow_once", "optionId": "yes"}]
            params = {"toolCall": {"title": "May I?"}, "options": options}
            write(id=7, method="session/request_permission", params=params)
            say(json.loads(input())["result"]["outcome"]["optionId"])
        case "hang":
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            say("hanging")
            time.sleep(600)
        case "crash":
            sys.exit("out of memory")
        case "env":
            say(os.environ["SETTINGS"] + Path(sys.argv[1]).read_text())


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        if request["method"] == "session/prompt":
            act(*request["params"]["prompt"][0]["text"].split())
        abilities = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
        if "id" in request:
            write(id=request["id"], result={"sessionId": "s", **abilities})
