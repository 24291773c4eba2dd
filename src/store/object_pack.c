#include "store/object_pack.h"

static void pack_facts(struct pack *pack, struct object *model)
{
    model->name = pack_text(pack, model->name) ?: "";
    PACK(pack, model->size);
    PACK(pack, model->version.token);
    PACK(pack, model->metadata_version.token);
    pack_time(pack, &model->updated);
    PACK(pack, model->crc32c);
    PACK(pack, model->has_crc32c);
    PACK(pack, model->unfinalized);
    PACK(pack, model->retained);
    PACK(pack, model->abridged);
    PACK(pack, model->may_be_special);
    PACK(pack, model->undescribed);
}

void pack_object(struct pack *pack, struct object **object)
{
    if (pack_reads(pack))
        g_clear_pointer(object, object_unref);

    struct object model = *object ? **object : (struct object){0};
    char **metadata = (char **)model.metadata;
    char **properties = (char **)model.properties;

    if (!pack_number(pack, *object != NULL))
        return;
    pack_facts(pack, &model);
    pack_texts(pack, &metadata);
    pack_texts(pack, &properties);
    if (!pack_reads(pack))
        return;
    model.metadata = (pairs)metadata;
    model.properties = (pairs)properties;
    *object = object_new(&model);
    g_strfreev(metadata);
    g_strfreev(properties);
}
