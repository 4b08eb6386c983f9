#include "user/model/names.h"

#include "user/symbols/demangle.h"

int64_t names__intern(struct model *model, const char *mangled)
{
	int64_t id;

	if (interner__add(model->names, mangled, &id)) {
		g_autofree char *demangled = demangle(mangled);
		g_autofree char *short_name =
			*mangled == '[' ? g_strdup(mangled) : demangle__short(mangled);

		model__add(model, TABLE_NAME,
		           &(struct name_row){ id, mangled, demangled, short_name });
	}
	return id;
}
