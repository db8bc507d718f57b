#include "scan/sample.hpp"

extern "C" {
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "commands/vacuum.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/date.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::scan {
namespace {

constexpr size_t sampled_pages = 8;

// Neighbouring items share their blocks, so a few from each segment are cheap, and all of them would not be.
constexpr uint32 max_items_per_segment = 256;
constexpr size_t max_sampled_bytes = size_t{1} << 20;
constexpr int statistics_target = 30;

using Values = std::vector<NullableDatum>;

Pipeline &build_sample(const Lineage &lineage) {
    Source source = lineage.table->source;
    const size_t all = source.partitions.size();
    const std::span<Oid> partitions = pg::allocate_array<Oid>(all);
    const size_t taken = std::min(all, sampled_pages);
    for (size_t i = 0; i < taken; ++i) {
        const size_t index = taken == 1 ? 0 : i * (all - 1) / (taken - 1);
        partitions[index] = source.partitions[index];
    }
    source.partitions = partitions;
    return Pipeline::build({source, lineage.functions}, nullptr);
}

template <class Visit>
void run_sample(Pipeline &pipeline, const Lineage &lineage, const Visit &visit) {
    const size_t partitions = std::clamp<size_t>(lineage.table->source.partitions.size(), 1, sampled_pages);
    if (!ActiveSnapshotSet())
        return;
    pipeline.begin(GetActiveSnapshot(), nullptr, static_cast<BlockNumber>(sampled_pages / partitions));
    while (pipeline.last().next())
        visit(pipeline.last());
    pipeline.end();
}

void sample_values(const Lineage &lineage, Node *expression, Values &values) {
    Pipeline &pipeline = build_sample(lineage);
    Kernel *kernel = pipeline.compiler().kernel(expression, pipeline.last());
    if (kernel == nullptr)
        return;
    json::Bytes &scratch = *make<json::Bytes>();
    const bool is_by_value = get_typbyval(exprType(expression));
    uint64 segment = 0;
    size_t bytes = 0;
    run_sample(pipeline, lineage, [&](Stage &stage) {
        if (bytes >= max_sampled_bytes)
            return;
        if (!lineage.functions.empty()) {
            if (std::exchange(segment, stage.current().serial) == stage.current().serial &&
                stage.current().segment != nullptr)
                return;
            stage.narrow([](uint32 position) { return position < max_items_per_segment; });
        }
        const Vector &vector = kernel->evaluate();
        for (uint32 row = 0; row < vector.count; ++row) {
            if (vector.statuses[row] == status::present) {
                values.push_back({datumCopy(vector.datum(row, scratch), is_by_value, -1), false});
                bytes += is_by_value ? 0 : datumGetSize(values.back().value, false, -1);
            } else if (!vector.is_unusual(row)) {
                values.push_back({0, true});
            }
        }
    });
}

// The days are known without reading. Each comes twice, which tells ANALYZE's code that it has seen them all.
void list_days(const Source &source, Values &values) {
    for (const auto [first, end] : source.days)
        for (json::Day day = first; day < end && day - first < 31; ++day)
            values.insert(values.end(), 2, {DateADTGetDatum(day), false});
}

HeapTuple to_catalog_row(const VacAttrStats &stats) {
    std::array<Datum, Natts_pg_statistic> values{};
    std::array<bool, Natts_pg_statistic> nulls{};
    values[Anum_pg_statistic_stanullfrac - 1] = Float4GetDatum(stats.stanullfrac);
    values[Anum_pg_statistic_stawidth - 1] = Int32GetDatum(stats.stawidth);
    values[Anum_pg_statistic_stadistinct - 1] = Float4GetDatum(stats.stadistinct);
    for (int slot = 0; slot < STATISTIC_NUM_SLOTS; ++slot) {
        values[Anum_pg_statistic_stakind1 - 1 + slot] = Int16GetDatum(stats.stakind[slot]);
        values[Anum_pg_statistic_staop1 - 1 + slot] = ObjectIdGetDatum(stats.staop[slot]);
        values[Anum_pg_statistic_stacoll1 - 1 + slot] = ObjectIdGetDatum(stats.stacoll[slot]);

        const std::span<Datum> numbers = pg::allocate_array<Datum>(stats.numnumbers[slot]);
        std::transform(stats.stanumbers[slot], stats.stanumbers[slot] + numbers.size(), numbers.begin(),
                       [](float4 number) { return Float4GetDatum(number); });
        nulls[Anum_pg_statistic_stanumbers1 - 1 + slot] = numbers.empty();
        values[Anum_pg_statistic_stanumbers1 - 1 + slot] = PointerGetDatum(
            construct_array(numbers.data(), stats.numnumbers[slot], FLOAT4OID, sizeof(float4), true, TYPALIGN_INT));

        const FormData_pg_type &type = *stats.attrtype;
        nulls[Anum_pg_statistic_stavalues1 - 1 + slot] = stats.numvalues[slot] == 0;
        values[Anum_pg_statistic_stavalues1 - 1 + slot] = PointerGetDatum(construct_array(
            stats.stavalues[slot], stats.numvalues[slot], stats.attrtypid, type.typlen, type.typbyval, type.typalign));
    }
    Relation catalog = table_open(StatisticRelationId, AccessShareLock);
    HeapTuple row = heap_form_tuple(RelationGetDescr(catalog), values.data(), nulls.data());
    table_close(catalog, AccessShareLock);
    return row;
}

struct Analysis {
    VacAttrStats stats;
    const Values *values;
};

} // namespace

double count_sampled_rows(const Lineage &lineage) {
    double rows = 0;
    run_sample(build_sample(lineage), lineage, [&](const Stage &stage) { rows += stage.count(); });
    return rows;
}

HeapTuple analyze_sample(const Lineage &lineage, Node *expression, double total_rows) {
    Values &values = *make<Values>();
    const Source &source = lineage.table->source;
    if (lineage.functions.empty() && IsA(expression, Var) && castNode(Var, expression)->varattno == source.day_column)
        list_days(source, values);
    else
        sample_values(lineage, expression, values);
    if (values.empty())
        return nullptr;

    FormData_pg_type type{};
    Analysis analysis{{}, &values};
    VacAttrStats &stats = analysis.stats;
    stats.attrtypid = exprType(expression);
    stats.attrtypmod = -1;
    stats.attrcollid = exprCollation(expression);
    stats.attrtype = &type;
    stats.anl_context = CurrentMemoryContext;
    get_typlenbyvalalign(stats.attrtypid, &type.typlen, &type.typbyval, &type.typalign);
#if PG_VERSION_NUM >= 170000
    stats.attstattarget = statistics_target;
#else
    FormData_pg_attribute attribute{};
    attribute.attstattarget = statistics_target;
    stats.attr = &attribute;
#endif

    const auto fetch = [](VacAttrStats *self, int row, bool *is_null) {
        const NullableDatum value = (*reinterpret_cast<Analysis *>(self)->values)[row];
        *is_null = value.isnull;
        return value.value;
    };
    std_typanalyze(&stats);
    stats.compute_stats(&stats, fetch, static_cast<int>(values.size()),
                        std::max(total_rows, static_cast<double>(values.size())));
    return stats.stats_valid ? to_catalog_row(stats) : nullptr;
}

} // namespace jsonlake::scan
