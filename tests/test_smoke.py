from support.histories import chatter, user


def test_a_long_chat_is_served_in_a_thread_and_by_the_command(proxy, start_process):
    for server in (proxy, start_process()):
        reply = server.chat([*chatter(12_000), user("Hello?")])
        assert (reply.status_code, reply.headers["X-Context-Action"]) == (200, "compacted")
