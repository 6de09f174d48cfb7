"""A small ACP agent that follows a script, which it gets as JSON in ACP_SCRIPT. It needs no library.

`turns` has a list of steps for each prompt. A session is a file in its home, so it can be loaded again.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

SCRIPT = json.loads(os.environ.get("ACP_SCRIPT", "{}"))
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]
inbox, cancelled, seen = queue.Queue(), threading.Event(), []


class Refusal(Exception):
    pass


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def listen():
    for line in sys.stdin:
        message = json.loads(line)
        if message.get("method") == "session/cancel":
            cancelled.set()
        else:
            inbox.put(message)
    inbox.put(None)


class Session:
    def __init__(self, name):
        self.name = name
        self.file = Path.home() / ".scripted" / name.replace(":", "-")

    @property
    def prompts(self):
        return json.loads(self.file.read_text()) if self.file.exists() else []

    def play(self, prompt):
        text = prompt[0]["text"]
        self.file.parent.mkdir(exist_ok=True)
        self.file.write_text(json.dumps([*self.prompts, text]))
        turns = SCRIPT.get("roles", {}).get(os.environ.get("VIBE_ROLE")) or SCRIPT["turns"]
        for name, *arguments in turns[min(len(self.prompts), len(turns)) - 1]:
            if reason := getattr(self, name)(*arguments):
                return reason
        return "end_turn"

    def update(self, kind, fields):
        send(
            method="session/update",
            params={"sessionId": self.name, "update": {"sessionUpdate": kind, **fields}},
        )

    def say(self, text, message_id=None):
        self.update(
            "agent_message_chunk", {"content": {"type": "text", "text": text}, "messageId": message_id}
        )

    def report(self):
        """Answers with all that it has been given."""
        self.say(json.dumps({"seen": seen, "prompts": self.prompts, "env": dict(os.environ)}))

    def cost(self, amount, currency="USD"):
        self.update(
            "usage_update", {"used": 10, "size": 100, "cost": {"amount": amount, "currency": currency}}
        )

    def tool(self, kind, command, asks=True, fields=None):
        name = {"toolCallId": uuid.uuid4().hex}
        self.update("tool_call", {**name, "title": command, "kind": kind, **(fields or {})})
        if asks:
            outcome = self.call("session/request_permission", {"toolCall": name, "options": OPTIONS})[
                "result"
            ]
            if outcome["outcome"].get("optionId") != "allow_once":
                return self.update("tool_call_update", {**name, "status": "failed"})
        done = subprocess.run(command, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        content = [{"type": "content", "content": {"type": "text", "text": done.stdout + done.stderr}}]
        return self.update("tool_call_update", {**name, "status": "completed", "content": content})

    def ask(self, method, params):
        self.say(json.dumps(self.call(method, params)))

    def call(self, method, params):
        send(id="mine", method=method, params={"sessionId": self.name, **params})
        return inbox.get()

    def repeat(self, times, name, *arguments):
        for _ in range(times):
            if cancelled.is_set():
                return "cancelled"
            getattr(self, name)(*arguments)
        return None

    def print(self, text, stream="stdout", times=1):
        print(text * times, file=getattr(sys, stream), flush=True)

    def fail(self, error):
        raise Refusal(error)

    def stop(self, reason):
        return reason

    def exit(self, code):
        os._exit(code)

    def wait_for_cancel(self):
        cancelled.wait()

    def hang(self):
        time.sleep(600)


def answer(method, params, state):
    refusal = SCRIPT.get("errors", {}).get(method)
    if refusal and not state.get("logged_in"):
        raise Refusal(refusal)
    match method:
        case "initialize":
            return {"protocolVersion": 1, **SCRIPT.get("hello", {})}
        case "authenticate":
            state["logged_in"] = True
        case "session/new":
            return {"sessionId": f"session:{uuid.uuid4().hex}", **SCRIPT.get("offer", {})}
        case "session/load" | "session/resume":
            session = Session(params["sessionId"])
            if not session.prompts:
                raise Refusal({"code": -32002, "message": "No such session"})
            if method == "session/load":
                session.say("An old message")
            return SCRIPT.get("offer", {})
        case "session/prompt":
            reason = Session(params["sessionId"]).play(params["prompt"])
            return {"stopReason": reason, "usage": SCRIPT.get("usage")}
    return {}


def main():
    threading.Thread(target=listen, daemon=True).start()
    state = {}
    while message := inbox.get():
        seen.append([message["method"], message["params"]])
        try:
            send(id=message["id"], result=answer(message["method"], message["params"], state))
        except Refusal as refusal:
            send(id=message["id"], error=refusal.args[0])
    os._exit(0)


if __name__ == "__main__":
    main()
