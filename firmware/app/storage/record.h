/* The run record. Writing it is what replaces one run by another. */
#ifndef QAPLA_APP_RECORD_H
#define QAPLA_APP_RECORD_H

#include "formats.h"
#include "store.h"

/* The hashes that tell this firmware's model from others. */
uint32_t qp_layout_hash(void);
uint32_t qp_recipe_hash(void);
uint32_t qp_firmware_hash(void);

/* A record with the header's settings, and as yet no token or text. */
void qp_record_init(qp_run_record *record);

/* Call when the settings are final. */
void qp_record_hash_settings(qp_run_record *record);

/* Ours means readable; whether this firmware can run it is qp_record_suits. */
qp_finding qp_record_load(qp_run_record *record);
bool qp_record_suits(const qp_run_record *record);

/* The whole file, as this firmware would write it. */
void qp_record_content(qp_source *content, qp_run_record *record);

bool qp_record_save(qp_run_record *record);

/* Stores a change of flags or options. */
bool qp_record_amend(const qp_run_record *record);

/* Removes the previous run's files, if the record says that they are still there. Safe to repeat
 * after a power cut, so long as the new run saves nothing before it returns true. */
bool qp_record_clear_previous(qp_run_record *record);

/* Whether flash holds work that a new run would destroy. */
bool qp_results_exist(void);

/* Removes the stored run. */
bool qp_record_erase(void);

#endif
