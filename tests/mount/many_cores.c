/* Takes the place of GLib's count in the build for ThreadSanitizer, so that it can have several
 * transfer threads on any machine. */
#include <glib.h>

guint g_get_num_processors(void)
{
    return 8;
}
