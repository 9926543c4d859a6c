from concurrent.futures import ThreadPoolExecutor

from tests.harness.chats import Chat, of_type
from tests.harness.daemon import eventually
from tests.harness.models import Say
from vyre import Client


def test_the_client_gives_each_frame_of_a_chat_once_across_a_restart(studio):
    chat, seen = Chat(studio.owner), []
    studio.models.script(Say("One."), Say("Two."))
    key = (studio.home / "keys/cli.token").read_text()
    with ThreadPoolExecutor() as threads, Client(studio.url, key) as client:
        frames = client.follow("threads.follow", {"id": chat.id})

        def listen():
            for frame in frames:
                seen.append(frame)
                if len(of_type(seen, "turn_end")) == 2:
                    return

        listening = threads.submit(listen)
        chat.turn("First.")
        eventually(lambda: of_type(seen, "turn_end"))
        assert studio.owner.call("metrics.read")["figures"]["chats_awake"]
        studio.restart()
        chat.turn("Second.")
        listening.result(60)
    assert [frame["n"] for frame in seen] == list(range(1, len(seen) + 1))
