// Runs a task in a transaction of its own, so that its locks end with it and not with the caller's transaction.
#pragma once

#include "pg/postgres.hpp"

#include <string_view>

namespace jsonlake::pg {

// A function of this library. It starts as a superuser, so its caller has checked privileges.
using Task = void (*)(std::string_view argument);

// Waits until a background worker has run the task and committed. Returns false if there was no worker or the task
// failed, and the caller then does the work itself. A worker that would wait for the caller is such a failure.
bool run_in_worker(Task task, std::string_view argument);

// The modes in which this backend has locked a relation, as a mask of LOCKBIT_ON.
int held_lock_modes(Oid relation);

} // namespace jsonlake::pg
