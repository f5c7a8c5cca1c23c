/* What the engine notes about the instructions that ask for it. */
#ifndef MW_GPU_ENGINE_JOURNAL_H
#define MW_GPU_ENGINE_JOURNAL_H

#include "gpu/engine/job.h"

/* Adds a collective to the job's note, if it has one. `dims` are those of the mesh that it runs
 * over. */
void mw_job_note_collective(const mw_job *job, const mw_collective *collective, uint32_t dims);

/* Ends the note of an operation that has run. The arguments have pieces. */
void mw_job_note(const mw_job *job, const mw_op_args *args);

void mw_journal_clear(mw_journal *journal);

#endif
