#include "pg/list.hpp"
#include "scan/producer.hpp"

extern "C" {
#include "executor/tuptable.h"
}

namespace jsonlake::scan {
namespace {

class RowProducer final : public Producer {
public:
    RowProducer(Stage &stage, TopFilter *top) : stage_(stage), top_(top), by_depth_(stage.depth() + 1) {}

    void add_output(Expression &expression) {
        by_depth_[expression.stage().depth()].outputs.push_back({&expression, columns_++});
    }

    void begin() override {
        position_ = count_ = 0;
        if (top_ != nullptr)
            top_->begin();
    }

    bool next(TupleTableSlot *slot) override {
        while (position_ == count_) {
            if (!stage_.next())
                return false;
            if (top_ != nullptr)
                top_->apply(stage_);
            position_ = 0;
            count_ = stage_.count();
            for (Depth &depth : by_depth_)
                depth.position = UINT32_MAX;
        }

        // The slot still has the values of earlier stages from the row before, unless a parent has materialized it.
        const bool keeps_values = !TTS_SHOULDFREE(slot) && !TTS_EMPTY(slot);
        ExecClearTuple(slot);
        uint32 position = position_++;
        for (const Stage *stage = &stage_; stage != nullptr; stage = stage->parent()) {
            Depth &depth = by_depth_[stage->depth()];
            if (std::exchange(depth.position, position) == position && keeps_values)
                break;
            for (const Output &output : depth.outputs) {
                const NullableDatum value = output.expression->value(position);
                slot->tts_values[output.column] = value.value;
                slot->tts_isnull[output.column] = value.isnull;
            }
            position = stage->parent_position(position);
        }
        ExecStoreVirtualTuple(slot);
        return true;
    }

private:
    struct Output {
        Expression *expression;
        int column;
    };

    struct Depth {
        std::vector<Output> outputs;
        uint32 position = UINT32_MAX;
    };

    Stage &stage_;
    TopFilter *top_;
    std::vector<Depth> by_depth_;
    int columns_ = 0;
    uint32 position_ = 0;
    uint32 count_ = 0;
};

} // namespace

Producer *make_row_producer(Pipeline &pipeline, const List *outputs, const std::optional<TopRows> &top) {
    Compiler &compiler = pipeline.compiler();
    Stage &stage = pipeline.last();
    auto *producer = make<RowProducer>(stage, top ? TopFilter::make(compiler, stage, *top) : nullptr);
    for (Node *output : pg::each<Node>(outputs))
        producer->add_output(compiler.operand(output, stage).expression());
    return producer;
}

} // namespace jsonlake::scan
