#include "dispatch.h"

#include "../run/replay.h"
#include "commands.h"

/* So that a flood of requests slows training but cannot stop it. */
enum { MOST_REQUESTS_A_TURN = 8 };

typedef struct {
    const char *name;
    void (*serve)(qp_app *app, qp_request *request);
    bool ends_probe;
    /* A command without help needs a checksum, as does every one that can lose a stored run. */
    const char *help;
} command;

static void help(qp_app *app, qp_request *request);

static const command commands[] = {
    {"help", help, false, "help         this list\n"},
    {"status", qp_command_status, false, "status       the board, and how far its run has come\n"},
    {"generate", qp_command_generate, true,
     "generate     with any of prompt=\"...\" count=3 length=120 temperature=0.8 seed=1\n"},
    {"bench", qp_command_bench, true, "bench        times a few steps, layer by layer\n"},
    {"accept", qp_command_accept, false,
     "accept       the latest alarm was normal; or with seconds=60, what follows is\n"
     "             for a field, dry_at=20 sets the level at which to water\n"},
    {"start", qp_command_start, true, NULL},
    {"upload", qp_command_upload, false, NULL},
    {"put", qp_command_put, false, NULL},
    {"read", qp_command_read, false, NULL},
    {"pulled", qp_command_pulled, true, NULL},
    {"erase", qp_command_erase, true, NULL},
    {"probe", qp_command_probe, false, NULL},
};

static void help(qp_app *app, qp_request *request) {
    qp_link *link = &app->link;
    if (request->id) {
        qp_refuse(link, "bad-request", "Type help without a frame.", 0);
        return;
    }
    qp_say(link, "Type the beginning of a line, and the model continues it. Or a command:\n");
    for (uint32_t i = 0; i < QP_COUNT_OF(commands); i++)
        qp_say(link, commands[i].help ? commands[i].help : "");
    qp_say(link, "These need a checksum, which the qapla program adds:");
    for (uint32_t i = 0; i < QP_COUNT_OF(commands); i++) {
        qp_say(link, commands[i].help ? "" : " ");
        qp_say(link, commands[i].help ? "" : commands[i].name);
    }
    qp_say(link, "\n");
}

static const command *find(const char *name) {
    for (uint32_t i = 0; i < QP_COUNT_OF(commands); i++)
        if (qp_same_string(name, commands[i].name))
            return &commands[i];
    return NULL;
}

static void dispatch(qp_app *app, qp_request *request) {
    if (request->fault && !qp_request_valid(request))
        return;
    const command *found = find(request->command);
    if (!found) {
        qp_refuse(&app->link, "bad-request", "This firmware has no such command.", 0);
    } else if (!request->id && !found->help) {
        qp_say(&app->link, "That command cannot be typed. Use the qapla program.\n");
    } else {
        if (found->ends_probe)
            qp_replay_end(&app->run);
        found->serve(app, request);
    }
}

/* A command's name, alone or with fields; "help me" is a prompt. Puts the name in lower case. */
static bool is_command(char *line) {
    char name[sizeof "generate"] = {0};
    uint32_t length = 0;
    for (; line[length] && line[length] != ' '; length++) {
        if (length == sizeof name - 1)
            return false;
        name[length] =
            line[length] >= 'A' && line[length] <= 'Z' ? line[length] | 0x20 : line[length];
    }
    bool has_more = false, has_field = false;
    for (const char *next = line + length; *next; next++) {
        has_more |= *next != ' ';
        has_field |= *next == '=';
    }
    if (!find(name) || has_more != has_field)
        return false;
    __builtin_memcpy(line, name, length);
    return true;
}

static void serve_typed(qp_app *app, qp_request *request, char *line) {
    char *start = line;
    while (*start == ' ')
        start++;
    if (!*start) {
        qp_say(&app->link, "Type the beginning of a line, or help.\n");
    } else if (is_command(start)) {
        qp_request_parse_typed(request, start);
        dispatch(app, request);
    } else {
        request->command = "generate";
        request->fields[request->field_count++] = (qp_field){"prompt", line, false};
        dispatch(app, request);
    }
    qp_say(&app->link, QP_PROMPT);
}

static bool serve_one(qp_app *app, uint32_t channel) {
    qp_receiver *from = &app->receivers[channel];
    qp_request request = {.link = &app->link};
    uint32_t size;
    qp_received got = qp_receive(from, &size, &app->link, channel);
    if (got == QP_GOT_TYPED) {
        qp_reply_to(&app->link, channel, 0);
        serve_typed(app, &request, from->line);
    } else if (got == QP_GOT_FRAME && qp_request_parse_frame(&request, from->line, size)) {
        app->link.people[channel].is_typing = false;
        qp_reply_to(&app->link, channel, request.id);
        dispatch(app, &request);
    }
    return got != QP_GOT_NOTHING;
}

bool qp_commands_serve(qp_app *app) {
    bool any = false;
    for (uint32_t channel = 0; channel < qp_port_board()->channels; channel++) {
        for (int i = 0; i < MOST_REQUESTS_A_TURN && serve_one(app, channel); i++) {
            qp_port_feed_watchdog();
            any = true;
        }
    }
    return any;
}
