#include "user/live/screen.h"

#include "user/base/text.h"
#include "user/live/details.h"
#include "user/live/recorder.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>

enum {
	FIRST_REFRESH_MS = 300,
	MAX_WAIT_MS = 250, /* a resize may be signalled to another thread */
	NAME_WAIT_MS = 20,
	ESCAPE_DELAY_MS = 25,
	ESCAPE = 27,
	RUBOUT = 127,
};

struct screen {
	struct census *census;
	struct view_options *options;
	struct recorder recorder;
	GString *typed; /* the filter, while it is being typed */
	char *warning;
	int64_t chosen; /* the id of the process under the cursor; 0 until the user moves it */
	int first_row;
	bool shows_details;
	bool is_done;
};

static void draw_line(int row, const char *text, attr_t attributes)
{
	g_autofree char *printable = text__printable(text);
	g_autofree char *fitted = text__fit(printable, COLS);

	move(row, 0);
	clrtoeol();
	addstr(fitted);
	mvchgat(row, 0, -1, attributes, 0, NULL);
}

static struct live_process *chosen_process(const struct screen *screen, const GPtrArray *processes,
                                           int *index)
{
	for (*index = (int)processes->len - 1; *index > 0; --*index)
		if (((struct live_process *)processes->pdata[*index])->identity.id ==
		    screen->chosen)
			break;
	return item_at(processes, *index);
}

/* They may take half of the screen. Gives the next row. */
static int draw_gpus(const struct screen *screen, int row)
{
	AUTO(table) *gpus = views__gpus(screen->census, COLS);
	g_autoptr(GPtrArray) lines = render__lines(gpus, COLS);

	if (!table__rows(gpus))
		return row;
	for (guint i = 0; i < lines->len && row < LINES / 2; i++)
		draw_line(row++, lines->pdata[i], i ? A_NORMAL : A_BOLD);
	return row + 1;
}

static void draw_list(struct screen *screen, const GPtrArray *processes)
{
	AUTO(table) *table = views__processes(screen->census, processes);
	g_autoptr(GPtrArray) lines = render__lines(table, COLS);
	int row = draw_gpus(screen, 2), room = MAX(LINES - 3 - row, 1), cursor;
	const struct live_process *chosen = chosen_process(screen, processes, &cursor);
	g_autofree char *gist = chosen ? details__gist(chosen) : NULL;

	draw_line(LINES - 2, gist ?: "", A_NORMAL);
	screen->first_row = MAX(0, MIN(CLAMP(screen->first_row, cursor - room + 1, cursor),
	                               (int)processes->len - room));
	draw_line(row++, lines->pdata[0], A_BOLD);
	for (int i = screen->first_row; i < (int)processes->len && i < screen->first_row + room;
	     i++)
		draw_line(row++, lines->pdata[i + 1], i == cursor ? A_REVERSE : A_NORMAL);
	if (!processes->len)
		draw_line(row,
		          screen->census->processes->len ? "No process matches the filter."
		                                         : "No process uses CUDA.",
		          A_NORMAL);
}

static void draw_details(struct screen *screen, const struct live_process *process)
{
	g_autoptr(GPtrArray) lines = details__facts(screen->census, process);
	g_autoptr(GPtrArray) tables = details__tables(process);
	g_autoptr(GHashTable) headers = integer_map_new(NULL);
	int room = MAX(LINES - 4, 1);

	for (guint i = 0; i < tables->len; i++) {
		if (!table__rows(tables->pdata[i]))
			continue;
		g_ptr_array_add(lines, g_strdup(""));
		g_hash_table_add(headers, KEY(lines->len));
		g_ptr_array_extend_and_steal(lines, render__lines(tables->pdata[i], COLS));
	}
	screen->first_row = MAX(0, MIN(screen->first_row, (int)lines->len - room));
	for (int i = screen->first_row; i < (int)lines->len && i < screen->first_row + room; i++)
		draw_line(2 + i - screen->first_row, lines->pdata[i],
		          g_hash_table_contains(headers, KEY(i)) ? A_BOLD : A_NORMAL);
}

static void draw_frame(const struct screen *screen)
{
	const struct view_options *options = screen->options;
	guint count = screen->census->processes->len;
	g_autofree char *title = g_strdup_printf(
		"gpbpf top  %u CUDA process%s  by %s%s%s%s  budget %g%%  ~ is an estimate", count,
		count == 1 ? "" : "es", sort_key_names[options->sort_key],
		options->is_reversed ? ", reversed" : "", options->filter ? "  filter: " : "",
		options->filter ?: "", 100 * screen->census->status.budget);
	g_autofree char *prompt =
		screen->typed ? g_strconcat("Filter: ", screen->typed->str, NULL) : NULL;

	draw_line(0, title, A_BOLD);
	if (screen->recorder.message || screen->warning)
		draw_line(LINES - 2, screen->recorder.message ?: screen->warning, A_NORMAL);
	draw_line(LINES - 1,
	          prompt
	                  ?: screen->shows_details ? "Esc back  ↑↓ scroll  r record  q quit"
	                                           : "↑↓ choose  Enter details  s sort  S reverse  "
	                                             "/ filter  r record  q quit",
	          A_REVERSE);
}

static void draw(struct screen *screen)
{
	g_autoptr(GPtrArray) processes = views__choose(screen->census, screen->options);
	const struct live_process *process =
		g_hash_table_lookup(screen->census->by_id, KEY(screen->chosen));

	erase();
	if (screen->shows_details && process)
		draw_details(screen, process);
	else if (screen->shows_details)
		draw_line(2, "The process has ended.", A_NORMAL);
	else
		draw_list(screen, processes);
	draw_frame(screen);
	refresh();
}

static void type_filter(struct screen *screen, int key)
{
	GString *typed = screen->typed;

	if (key == ESCAPE)
		g_string_truncate(typed, 0);
	else if ((key == KEY_BACKSPACE || key == RUBOUT || key == '\b') && typed->len)
		g_string_truncate(typed, (g_utf8_find_prev_char(typed->str, typed->str + typed->len)
		                                  ?: typed->str) -
		                                 typed->str);
	else if (key >= ' ' && key <= UCHAR_MAX && key != RUBOUT)
		g_string_append_c(typed, (char)key);
	g_free(screen->options->filter);
	screen->options->filter = typed->len ? g_strdup(typed->str) : NULL;
	if (key == ESCAPE || key == '\n' || key == KEY_ENTER)
		g_string_free(g_steal_pointer(&screen->typed), true);
}

static int rows_of_key(int key)
{
	switch (key) {
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_PPAGE:
		return -LINES / 2;
	case KEY_NPAGE:
		return LINES / 2;
	case KEY_HOME:
		return -MAX_PROCESSES;
	case KEY_END:
		return MAX_PROCESSES;
	default:
		return 0;
	}
}

/* The keys that concern a process. */
static void act_on_chosen(struct screen *screen, int key)
{
	g_autoptr(GPtrArray) processes = views__choose(screen->census, screen->options);
	int cursor;
	const struct live_process *process = chosen_process(screen, processes, &cursor);

	if (screen->shows_details)
		process = g_hash_table_lookup(screen->census->by_id, KEY(screen->chosen));
	if (key == 'r' && screen->recorder.pid) {
		recorder__stop(&screen->recorder);
	} else if (!process) {
		return;
	} else if (key == 'r') {
		recorder__start(&screen->recorder, (pid_t)process->identity.pid);
	} else if (screen->shows_details) {
		screen->first_row += rows_of_key(key);
	} else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT) {
		screen->chosen = process->identity.id;
		screen->shows_details = true;
		screen->first_row = 0;
	} else if (rows_of_key(key)) {
		process = processes->pdata[CLAMP(cursor + rows_of_key(key), 0,
		                                 (int)processes->len - 1)];
		screen->chosen = process->identity.id;
	}
}

static void take_key(struct screen *screen, int key)
{
	struct view_options *options = screen->options;

	if (!screen->recorder.pid && key != KEY_RESIZE)
		g_clear_pointer(&screen->recorder.message, g_free);
	if (screen->typed)
		type_filter(screen, key);
	else if (key == 'q')
		screen->is_done = true;
	else if (screen->shows_details && (key == ESCAPE || key == KEY_LEFT || key == '\n'))
		screen->shows_details = false;
	else if (key == ESCAPE)
		g_clear_pointer(&options->filter, g_free);
	else if (key == 's' || key == '>' || key == '<')
		options->sort_key =
			(options->sort_key + (key == '<' ? SORT_KEYS - 1 : 1)) % SORT_KEYS;
	else if (key == 'S')
		options->is_reversed = !options->is_reversed;
	else if (key == '/' && !screen->shows_details)
		screen->typed = g_string_new(options->filter);
	else
		act_on_chosen(screen, key);
}

static void run_until_done(struct screen *screen, int64_t interval_ns, int signals)
{
	int64_t due_ns = now_ns() + MIN(FIRST_REFRESH_MS * NS_PER_MS, interval_ns);

	while (!screen->is_done) {
		struct pollfd sources[] = { { signals, POLLIN }, { STDIN_FILENO, POLLIN } };

		draw(screen);
		poll(sources, G_N_ELEMENTS(sources),
		     (int)CLAMP((due_ns - now_ns()) / NS_PER_MS + 1, 0, MAX_WAIT_MS));
		screen->is_done = sources[0].revents || sources[1].revents & (POLLHUP | POLLERR);
		for (int key; !screen->is_done && (key = getch()) != ERR;)
			take_key(screen, key);
		if (now_ns() >= due_ns) {
			census__refresh(screen->census, NAME_WAIT_MS);
			due_ns = screen->census->time_ns + interval_ns;
		}
		replace_text(&screen->warning, pacer__take_warning(screen->census->pacer));
		recorder__check(&screen->recorder, false);
	}
}

bool screen__run(struct census *census, struct view_options *options, int64_t interval_ns,
                 int signals, GError **error)
{
	struct screen screen = { census, options };

	/* All that we print is UTF-8, and sudo may have dropped the user's locale. */
	setlocale(LC_CTYPE, "C.UTF-8");

	SCREEN *terminal = newterm(NULL, stdout, stdin);

	if (!terminal)
		return fail(error,
		            "the terminal type '%s' is unknown here: try TERM=xterm, or use --once",
		            g_getenv("TERM") ?: "");
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	census__refresh(census, 0);
	run_until_done(&screen, interval_ns, signals);
	endwin();
	delscreen(terminal);
	recorder__stop(&screen.recorder);
	recorder__check(&screen.recorder, true);
	if (screen.recorder.message)
		say("%s", screen.recorder.message);
	if (screen.typed)
		g_string_free(screen.typed, true);
	g_free(screen.recorder.message);
	g_free(screen.warning);
	return true;
}
