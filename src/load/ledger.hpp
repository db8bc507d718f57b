// Which files each collection has loaded. It changes in the same transaction as the documents.
#pragma once

#include "load/journal.hpp"

namespace jsonlake::load {

struct Reloading {
    std::optional<json::Day> replaced_day;
    bool force;
    bool dry_run;
};

// Removes the files that need not be read and returns how many have been loaded before, or throws if one has changed.
// Another load of a file waits here until the transaction that has claimed it ends.
size_t claim_files(const LoadIdentity &load, std::vector<File> &files, const Reloading &reloading);

// Deletes a day's documents as the current user, and forgets the files that held no other day. Unless forced,
// fails if a file that stays in the ledger may have given some of them and is not among `files`.
void clear_day(const LoadIdentity &load, Relation collection, json::Day day, const std::vector<File> &files,
               bool force);

void record_files(const LoadIdentity &load, const std::vector<File> &files);

} // namespace jsonlake::load
