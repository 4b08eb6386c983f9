#include "user/meter/arrangement.h"

enum {
	SERIAL_BITS = 24 - LINK_KIND_BITS,
	LINK_KINDS = 1 << LINK_KIND_BITS,
};

/* One family's sites in one driver, by kind of link. */
struct family_links {
	struct probe_set *sets[LINK_KINDS];
	struct links *links[LINK_KINDS];
};

struct probed_driver {
	struct driver *driver;
	struct links *shared;
	struct family_links families[FAMILIES];
};

struct arrangement {
	struct programs *programs;
	struct closer *closer;
	GArray *notes;
	GArray *drivers;
	bool is_windowed[MAX_METERS];
};

struct arrangement *arrangement__new(struct programs *programs, struct closer *closer,
                                     GArray *notes)
{
	struct arrangement arrangement = { programs, closer, notes,
		                           ARRAY_OF(struct probed_driver) };

	return g_memdup2(&arrangement, sizeof(arrangement));
}

static void retire(struct arrangement *arrangement, const struct family_links *family)
{
	for (int kind = LINK_STEADY; kind < LINK_KINDS && family->sets[kind]; kind++)
		links__free(family->links[kind]);
	for (int kind = LINK_STEADY; kind < LINK_KINDS && family->sets[kind]; kind++)
		closer__defer(arrangement->closer, family->sets[kind],
		              (GDestroyNotify)probe_set__free);
}

static void detach(struct arrangement *arrangement, const struct probed_driver *probed)
{
	links__free(probed->shared);
	for (int family = 0; family < FAMILIES; family++)
		retire(arrangement, &probed->families[family]);
}

void arrangement__free(struct arrangement *arrangement)
{
	if (!arrangement)
		return;
	FOR_EACH_ITEM(struct probed_driver, probed, arrangement->drivers)
		detach(arrangement, probed);
	g_array_unref(arrangement->drivers);
	g_free(arrangement);
}

bool arrangement__add(struct arrangement *arrangement, struct driver *driver, GError **error)
{
	struct probed_driver probed = { driver, links__new(arrangement->closer, driver->shared) };
	g_autoptr(GArray) everyone = g_array_set_size(ARRAY_OF(pid_t), 1);

	g_array_append_val(arrangement->drivers, probed);
	return links__cover(probed.shared, everyone, LINK_SHARED, error);
}

void arrangement__remove(struct arrangement *arrangement, struct driver *driver)
{
	for (guint i = arrangement->drivers->len; i--;) {
		const struct probed_driver *probed =
			&g_array_index(arrangement->drivers, struct probed_driver, i);

		if (probed->driver == driver) {
			detach(arrangement, probed);
			g_array_remove_index(arrangement->drivers, i);
		}
	}
	closer__defer(arrangement->closer, driver, (GDestroyNotify)driver__free);
}

static uint32_t generation_of(enum link_kind kind, uint32_t serial)
{
	return serial << LINK_KIND_BITS | kind;
}

static struct family_links sort_sites(struct arrangement *arrangement, const struct driver *driver,
                                      enum family family, const struct plan *plan, uint32_t serial)
{
	struct family_links sorted = { 0 };

	for (int kind = LINK_STEADY; kind < LINK_KINDS; kind++) {
		sorted.sets[kind] = probe_set__new(arrangement->programs, driver->fd);
		sorted.links[kind] = links__new(arrangement->closer, sorted.sets[kind]);
		FOR_EACH_ITEM(struct metered_site, site, driver->metered) {
			union site_cookie cookie = site->cookie;

			cookie.generation = generation_of(kind, serial);
			if (site->api->tally.family == family &&
			    plan->is_windowed[site->api->tally.meter] == (kind != LINK_STEADY))
				probe_set__add(sorted.sets[kind], site->offset, cookie);
		}
	}
	return sorted;
}

static void cover(struct arrangement *arrangement, const struct family_links *family,
                  enum link_kind kind, const GArray *pids, uint32_t serial)
{
	g_autoptr(GError) error = NULL;

	if (family->links[kind] &&
	    !links__cover(family->links[kind], pids, generation_of(kind, serial), &error))
		notes__add(arrangement->notes, (struct note){ NOTE_WARNING, "attach_failed" }, "%s",
		           error->message);
}

static bool has_changed(const struct arrangement *arrangement, const struct plan *plan,
                        enum family family)
{
	FOR_EACH_ITEM(struct probed_driver, probed, arrangement->drivers)
		FOR_EACH_ITEM(struct metered_site, site, probed->driver->metered)
			if (site->api->tally.family == family &&
			    plan->is_windowed[site->api->tally.meter] !=
			            arrangement->is_windowed[site->api->tally.meter])
				return true;
	return false;
}

/* The new links are complete before they count, and the old ones go only then. */
static void follow_in_family(struct arrangement *arrangement, const struct plan *plan,
                             const struct audience *audience, enum family family)
{
	__u32 *published = &arrangement->programs->skeleton->bss->family_serials[family];
	bool is_new = has_changed(arrangement, plan, family);
	uint32_t serial = (*published + is_new) % (1 << SERIAL_BITS);
	g_autoptr(GArray) replaced = ARRAY_OF(struct family_links);

	FOR_EACH_ITEM(struct probed_driver, probed, arrangement->drivers) {
		struct family_links *links = &probed->families[family];

		if (is_new || !links->sets[LINK_STEADY]) {
			g_array_append_val(replaced, *links);
			*links = sort_sites(arrangement, probed->driver, family, plan, serial);
		}
		cover(arrangement, links, LINK_STEADY, audience->steady, serial);
		cover(arrangement, links, LINK_PRIVATE, audience->private[family], serial);
	}
	*published = serial;
	FOR_EACH_ITEM(struct family_links, links, replaced)
		retire(arrangement, links);
}

void arrangement__follow(struct arrangement *arrangement, const struct plan *plan,
                         const struct audience *audience)
{
	for (int family = 0; family < FAMILIES; family++)
		follow_in_family(arrangement, plan, audience, family);
	memcpy(arrangement->is_windowed, plan->is_windowed, sizeof(plan->is_windowed));
}

void arrangement__arm_window(struct arrangement *arrangement, const struct audience *audience,
                             uint32_t serial)
{
	serial %= 1 << SERIAL_BITS;
	FOR_EACH_ITEM(struct probed_driver, probed, arrangement->drivers)
		for (int family = 0; family < FAMILIES; family++)
			cover(arrangement, &probed->families[family], LINK_WINDOW,
			      audience->sampled[family], serial);
	arrangement->programs->skeleton->bss->window.serial = serial;
}

void arrangement__disarm_window(struct arrangement *arrangement)
{
	FOR_EACH_ITEM(struct probed_driver, probed, arrangement->drivers)
		for (int family = 0; family < FAMILIES; family++)
			if (probed->families[family].links[LINK_WINDOW])
				links__detach(probed->families[family].links[LINK_WINDOW]);
}
