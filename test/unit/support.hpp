// What all unit tests share.
#pragma once

#include "error.hpp"

#include <gtest/gtest.h>

namespace jsonlake {

template <class Action>
Error error_of(Action action) {
    try {
        action();
    } catch (const Error &error) {
        return error;
    }
    ADD_FAILURE() << "nothing was thrown";
    return {"", ""};
}

} // namespace jsonlake
