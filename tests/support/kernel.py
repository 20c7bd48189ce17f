def messages_of(client, request, timeout):
    """What a Jupyter kernel publishes for one request, until it is idle again."""
    while True:
        message = client.get_iopub_msg(timeout=timeout)
        if message["parent_header"].get("msg_id") != request:
            continue
        if message["content"].get("execution_state") == "idle":
            client.get_shell_msg(timeout=60)
            return
        yield message
