"""Reaching what the page embeds, and a worker of its own that the test calls directly."""

import json
import re

_START = """() => {
    const source = new Blob([document.getElementById("worker").text]);
    const worker = new Worker(URL.createObjectURL(source)), waiting = [];
    let finish;
    const finished = new Promise((resolve) => finish = resolve);
    worker.onmessage = ({ data }) => {
        if (!data.progress) waiting.shift()(data);
        else if (data.progress.state !== "training") finish(data.progress);
    };
    const call = (name, values) =>
        new Promise((resolve) => (waiting.push(resolve), worker.postMessage({ name, values })));
    call("open", [JSON.parse(document.getElementById("contents").text)]);
    return { call, finished };
}"""
_CALL = """async ({ call }, [name, values]) => JSON.stringify(
    await call(name, values), (_, value) => value instanceof Uint8Array ? [...value] : value)"""


def contents_of(file):
    return json.loads(
        re.search('type="application/json">(.*)</script>', file.read_text("utf-8"))[1]
    )


class Worker:
    def __init__(self, tab):
        self._handle = tab.page.evaluate_handle(_START)

    def call(self, name, *values):
        answer = json.loads(self._handle.evaluate(_CALL, [name, values]))
        assert "error" not in answer, answer
        return answer.get("result")

    def train(self):
        self.call("resume")
        return self._handle.evaluate("async ({ finished }) => (await finished).state")


def drop(tab, *files):
    """Each is a name and its bytes."""
    tab.page.evaluate(
        """(files) => {
            const dataTransfer = new DataTransfer();
            for (const [name, bytes] of files)
                dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            const event = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
            document.querySelector("h1").dispatchEvent(event);
        }""",
        [[name, list(data)] for name, data in files],
    )


def paste(tab, text):
    """Through the clipboard, as a person does."""
    tab.page.context.grant_permissions(["clipboard-write", "clipboard-read"])
    tab.page.focus("#pasted")
    tab.page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
    tab.page.keyboard.press("ControlOrMeta+V")
