#include "user/live/http.h"

#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>

#define LOOPBACK "127.0.0.1"
#define DEFAULT_PORT "9472"
#define PLAIN_TEXT "text/plain; version=0.0.4; charset=utf-8"

enum {
	MAX_CLIENTS = 32,
	CONNECTION_LIMIT = 1024, /* those above MAX_CLIENTS are on their way out */
	IDLE_TIMEOUT_S = 120,
	PAGE_LIFE_MS = 100, /* so that requests cannot keep a core busy */
	REST_PER_PAGE = 20,
};

struct http {
	struct MHD_Daemon *daemon;
	char *address;
	page_maker *make_page;
	void *context;
	struct MHD_Response *page;
	int64_t stale_ns;
	GQueue clients; /* descriptors, the one that asked for something longest ago first */
};

int http__no_tls(void)
{
	return 0;
}

static struct MHD_Response *plain_response(GString *text)
{
	size_t size = text->len;
	struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback(
		size, g_string_free(text, false), g_free);

	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, PLAIN_TEXT);
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	return response;
}

static enum MHD_Result answer_briefly(struct MHD_Connection *connection, unsigned int status,
                                      const char *text)
{
	struct MHD_Response *response = plain_response(g_string_new(text));

	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");

	enum MHD_Result queued = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return queued;
}

static void *descriptor_of(struct MHD_Connection *connection)
{
	return GINT_TO_POINTER(
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, void **state)
{
	struct http *http = context;
	int64_t start_ns = now_ns();

	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return answer_briefly(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
	/* An answer to the first call, which has only the headers, would end the connection. */
	if (!*state || *body_size) {
		*state = http;
		*body_size = 0;
		return MHD_YES;
	}
	if (g_queue_remove(&http->clients, descriptor_of(connection)))
		g_queue_push_tail(&http->clients, descriptor_of(connection));
	if (strcmp(url, "/metrics") != 0)
		return answer_briefly(connection,
		                      strcmp(url, "/") ? MHD_HTTP_NOT_FOUND : MHD_HTTP_OK,
		                      "gpbpf's metrics are at /metrics\n");
	if (start_ns >= http->stale_ns) {
		int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		g_clear_pointer(&http->page, MHD_destroy_response);
		http->page = plain_response(http->make_page(http->context));
		http->stale_ns = start_ns +
		                 MAX(PAGE_LIFE_MS * NS_PER_MS,
		                     REST_PER_PAGE * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns));
	}
	return MHD_queue_response(connection, MHD_HTTP_OK, http->page);
}

/* Slow clients cannot use up the connections: each new one pushes out the stalest. */
static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
	struct http *http = context;

	if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
		g_queue_remove(&http->clients, *state);
		return;
	}
	*state = descriptor_of(connection);
	g_queue_push_tail(&http->clients, *state);
	if (http->clients.length > MAX_CLIENTS)
		shutdown(GPOINTER_TO_INT(g_queue_pop_head(&http->clients)), SHUT_RDWR);
}

static struct addrinfo *resolve(const char *address, GError **error)
{
	g_autofree char *typed = g_strstrip(g_strdup(address));
	g_autofree char *url =
		g_strconcat(strstr(typed, "://") ? "" : "http://",
	                    *typed == ':'                                   ? "0.0.0.0"
	                    : typed[strspn(typed, "0123456789")] || !*typed ? ""
	                                                                    : LOOPBACK ":",
	                    typed, NULL);
	g_autofree char *host = NULL;
	struct addrinfo *found = NULL;
	int port;

	if (!g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, &port, NULL) || !*host) {
		fail(error,
		     "--listen cannot be '%s': give an address and a port, such as " LOOPBACK
		     ":" DEFAULT_PORT,
		     address);
		return NULL;
	}

	g_autofree char *service = port < 0 ? g_strdup(DEFAULT_PORT) : g_strdup_printf("%d", port);
	/* People who say localhost mean this one, whichever the resolver gives first. */
	int code = getaddrinfo(
		g_ascii_strcasecmp(host, "localhost") ? host : LOOPBACK, service,
		&(struct addrinfo){ .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM },
		&found);

	if (code)
		fail(error, "cannot listen on %s: %s", address, gai_strerror(code));
	return code ? NULL : found;
}

static int open_socket(struct http *http, const char *address, GError **error)
{
	struct addrinfo *place = resolve(address, error);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (!place)
		return -1;

	AUTO_CLOSE int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int)) ||
	    bind(fd, place->ai_addr, place->ai_addrlen) || listen(fd, SOMAXCONN) ||
	    getsockname(fd, place->ai_addr, &place->ai_addrlen) ||
	    getnameinfo(place->ai_addr, place->ai_addrlen, host, sizeof(host), port, sizeof(port),
	                NI_NUMERICHOST | NI_NUMERICSERV))
		fail_errno(error, "cannot listen on %s (choose another address with --listen)",
		           address);
	else
		http->address =
			g_strdup_printf(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
	freeaddrinfo(place);
	return http->address ? steal_fd(&fd) : -1;
}

struct http *http__listen(const char *address, page_maker *make_page, void *context, GError **error)
{
	AUTO(http) *http = g_new(struct http, 1);

	*http = (struct http){ .make_page = make_page, .context = context };

	int fd = open_socket(http, address ?: LOOPBACK, error);

	if (fd < 0)
		return NULL;
	http->daemon = MHD_start_daemon(
		MHD_USE_EPOLL, 0, NULL, NULL, on_request, http, MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_CONNECTION_LIMIT, CONNECTION_LIMIT, MHD_OPTION_CONNECTION_TIMEOUT,
		IDLE_TIMEOUT_S, MHD_OPTION_NOTIFY_CONNECTION, on_connection, http, MHD_OPTION_END);
	if (http->daemon)
		return g_steal_pointer(&http);
	fail_errno(error, "cannot serve HTTP on %s", http->address);
	return NULL;
}

void http__free(struct http *http)
{
	if (!http)
		return;
	g_clear_pointer(&http->daemon, MHD_stop_daemon);
	g_clear_pointer(&http->page, MHD_destroy_response);
	g_queue_clear(&http->clients);
	g_free(http->address);
	g_free(http);
}

const char *http__address(const struct http *http)
{
	return http->address;
}

void http__work(struct http *http, int fd, int wait_ms)
{
	struct pollfd sources[] = {
		{ fd, POLLIN },
		{ MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN }
	};
	MHD_UNSIGNED_LONG_LONG due_ms = wait_ms;

	MHD_run(http->daemon);
	MHD_get_timeout(http->daemon, &due_ms);
	poll(sources, G_N_ELEMENTS(sources), (int)MIN(due_ms, (unsigned int)wait_ms));
}
