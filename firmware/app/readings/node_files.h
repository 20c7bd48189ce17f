/* A node's two saved parts, as files in flash. */
#ifndef QAPLA_APP_NODE_FILES_H
#define QAPLA_APP_NODE_FILES_H

#include "state.h"

void qp_node_file_save(qp_node *node, qp_run *run, qp_node_part part);

/* Saves the knowledge, which no host has pulled yet. */
void qp_save_teaching(qp_learner *learner, qp_run *run);

/* Over the node's own copy, since there is no RAM for another. False if that is now spoilt. */
bool qp_node_file_load(qp_node *node, qp_run *run, qp_node_part part);

/* The CRC in the header of the file that holds what the node was taught, or 0 if there is none. */
uint32_t qp_node_file_crc(const qp_run *run);

#endif
