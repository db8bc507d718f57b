// Arithmetic and casts. Results are exact and have the scale that numeric would give them, or else are unusual.
#include "json_table/rounding.hpp"
#include "pg/list.hpp"
#include "scan/compiler.hpp"
#include "scan/value_kernel.hpp"

#include <cmath>

extern "C" {
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
}

namespace jsonlake::scan {
namespace {

using json::Decimal;
using json_table::apply_typmod;
using json_table::round_to_scale;

template <class Operation>
Kernel *integer_operation(Kernel *a, Kernel *b, int64 limit, Operation overflows) {
    return binary_kernel(
        Form::Integer, Fallible::Yes, a, b, [=](const Vector &x, const Vector &y, uint32 row, Vector &out) {
            int64 &result = out.integers[row];
            return !overflows(x.integers[row], y.integers[row], result) && result <= limit && result >= -limit;
        });
}

Kernel *integer_kernel(char sign, Kernel *a, Kernel *b, int64 limit) {
    switch (sign) {
    case '+':
        return integer_operation(a, b, limit,
                                 [](int64 x, int64 y, int64 &z) { return __builtin_add_overflow(x, y, &z); });
    case '-':
        return integer_operation(a, b, limit,
                                 [](int64 x, int64 y, int64 &z) { return __builtin_sub_overflow(x, y, &z); });
    case '*':
        return integer_operation(a, b, limit,
                                 [](int64 x, int64 y, int64 &z) { return __builtin_mul_overflow(x, y, &z); });
    case '/':
    case '%':
        return integer_operation(a, b, limit, [sign](int64 x, int64 y, int64 &z) {
            if (y == 0 || y == -1)
                return true;
            z = sign == '/' ? x / y : x % y;
            return false;
        });
    default:
        return nullptr;
    }
}

Kernel *decimal_kernel(char sign, Kernel *a, Kernel *b) {
    if (sign == '*')
        return binary_kernel(Form::Decimal, Fallible::No, a, b,
                             [](const Vector &x, const Vector &y, uint32 row, Vector &out) {
                                 out.scales[row] = x.scales[row] + y.scales[row];
                                 return !__builtin_mul_overflow(x.integers[row], y.integers[row], &out.integers[row]) &&
                                        out.scales[row] <= Decimal::max_scale;
                             });
    if (sign != '+' && sign != '-')
        return nullptr;
    const int64 direction = sign == '+' ? 1 : -1;
    return binary_kernel(
        Form::Decimal, Fallible::No, a, b, [direction](const Vector &x, const Vector &y, uint32 row, Vector &out) {
            const int scale = std::max(x.scales[row], y.scales[row]);
            const int x_shift = scale - x.scales[row];
            const int y_shift = scale - y.scales[row];
            int64 left = 0;
            int64 right = 0;
            out.scales[row] = static_cast<uint8>(scale);
            return x_shift + y_shift <= json::max_power_of_ten &&
                   !__builtin_mul_overflow(x.integers[row], json::powers_of_ten[x_shift], &left) &&
                   !__builtin_mul_overflow(y.integers[row], direction * json::powers_of_ten[y_shift], &right) &&
                   !__builtin_add_overflow(left, right, &out.integers[row]);
        });
}

Kernel *float_kernel(char sign, Kernel *a, Kernel *b) {
    if (std::string_view("+-*/").find(sign) == std::string_view::npos)
        return nullptr;
    return binary_kernel(Form::Float, Fallible::Yes, a, b,
                         [sign](const Vector &left, const Vector &right, uint32 row, Vector &out) {
                             const double x = left.real(row);
                             const double y = right.real(row);
                             const double z = sign == '+' ? x + y : sign == '-' ? x - y : sign == '*' ? x * y : x / y;
                             out.integers[row] = std::bit_cast<int64>(z);
                             const bool underflows = z == 0 && (sign == '*' || sign == '/') && x != 0 && y != 0;
                             return std::isfinite(z) && !underflows;
                         });
}

// `change` works on each value as a Decimal.
template <class Change>
Kernel *number_kernel(Compiler &compiler, const Call &call, Stage &stage, Fallible fallible, Change change) {
    Kernel *input = compiler.kernel(call.argument(0), stage);
    if (input == nullptr)
        return nullptr;
    return unary_kernel(form_of(call.type), fallible, input, [change](const Vector &in, uint32 row, Vector &out) {
        Decimal number = in.number(row);
        if (!change(number))
            return false;
        out.set(row, number);
        return true;
    });
}

std::optional<int32> constant_integer(const Call &call, int index) {
    Node *node = list_length(call.arguments) > index ? call.argument(index) : nullptr;
    if (node == nullptr || !IsA(node, Const) || castNode(Const, node)->constisnull)
        return std::nullopt;
    return DatumGetInt32(castNode(Const, node)->constvalue);
}

Kernel *varchar_kernel(Kernel *input, int32 typmod) {
    if (input == nullptr)
        return nullptr;
    const size_t limit = typmod < VARHDRSZ ? SIZE_MAX : typmod - VARHDRSZ;
    return unary_kernel(Form::Text, Fallible::Yes, input, [limit](const Vector &in, uint32 row, Vector &out) {
        return (out.texts[row] = in.text(row)).size() <= limit;
    });
}

} // namespace

Kernel *arithmetic_kernel(Compiler &compiler, const Call &call, Stage &stage) {
    switch (call.function) {
    case F_NUMERIC_UMINUS:
    case F_INT4UM:
    case F_INT8UM:
    case F_NUMERIC_ABS:
    case F_ABS_NUMERIC:
    case F_ABS_INT4:
    case F_ABS_INT8: {
        const bool always = call.operator_name == "-";
        const int64 limit = call.type == NUMERICOID ? INT64_MAX : max_integer(call.type);
        return number_kernel(compiler, call, stage, Fallible::Yes, [=](Decimal &number) {
            const bool fits = number.units >= -limit;
            number.units = always || number.units < 0 ? -number.units : number.units;
            return fits;
        });
    }
    case F_ROUND_NUMERIC_INT4: {
        const std::optional<int32> scale = constant_integer(call, 1);
        return scale ? number_kernel(compiler, call, stage, Fallible::No,
                                     [digits = *scale](Decimal &number) { return round_to_scale(number, digits); })
                     : nullptr;
    }
    default:
        break;
    }

    if (call.operator_name.size() != 1 || list_length(call.arguments) != 2)
        return nullptr;
    const auto suits = [&](int index) {
        const Oid type = exprType(call.argument(index));
        return max_integer(call.type) != 0 ? max_integer(type) != 0
                                           : type == call.type && (type == NUMERICOID || type == FLOAT8OID);
    };
    Kernel *a = suits(0) && suits(1) ? compiler.kernel(call.argument(0), stage) : nullptr;
    Kernel *b = a != nullptr ? compiler.kernel(call.argument(1), stage) : nullptr;
    if (b == nullptr)
        return nullptr;
    const char sign = call.operator_name.front();
    if (a->form() == Form::Integer)
        return integer_kernel(sign, a, b, max_integer(call.type));
    return a->form() == Form::Decimal ? decimal_kernel(sign, a, b) : float_kernel(sign, a, b);
}

Kernel *cast_kernel(Compiler &compiler, const Call &call, Stage &stage) {
    const int64 limit = max_integer(call.type);
    switch (call.function) {
    case F_NUMERIC_INT2:
    case F_NUMERIC_INT4:
    case F_NUMERIC_INT8:
    case F_INT4_INT2:
    case F_INT8_INT2:
    case F_INT8_INT4:
    case F_INT4_BOOL:
        return number_kernel(compiler, call, stage, Fallible::No, [](Decimal & /*number*/) { return true; });
    case F_INT2_INT4:
    case F_INT2_INT8:
    case F_INT4_INT8:
    case F_INT2_NUMERIC:
    case F_INT4_NUMERIC:
    case F_INT8_NUMERIC:
        return number_kernel(compiler, call, stage, Fallible::Yes, [limit](Decimal &number) {
            return round_to_scale(number, 0) && number.units <= limit && number.units >= -limit;
        });
    case F_FLOAT8_INT2:
    case F_FLOAT8_INT4:
    case F_FLOAT8_INT8:
    case F_FLOAT8_NUMERIC:
        return number_kernel(compiler, call, stage, Fallible::Yes, [](Decimal &number) {
            const std::optional<double> real = json::to_float<double>(number);
            number.units = std::bit_cast<int64>(real.value_or(0));
            return real.has_value();
        });
    case F_NUMERIC_NUMERIC_INT4: {
        const std::optional<int32> typmod = constant_integer(call, 1);
        return typmod ? number_kernel(compiler, call, stage, Fallible::Yes,
                                      [wanted = *typmod](Decimal &number) { return apply_typmod(number, wanted); })
                      : nullptr;
    }
    case F_VARCHAR_VARCHAR_INT4_BOOL: {
        const std::optional<int32> typmod = constant_integer(call, 1);
        return typmod ? varchar_kernel(compiler.kernel(call.argument(0), stage), *typmod) : nullptr;
    }
    case F_TO_DATE: {
        // The kernel for dates reads exactly this format, and leaves all else to the function.
        Node *format = call.argument(1);
        const bool is_iso = IsA(format, Const) && !castNode(Const, format)->constisnull &&
                            pg::varlena_bytes(castNode(Const, format)->constvalue) == "YYYY-MM-DD";
        Kernel *input = is_iso ? compiler.kernel(call.argument(0), stage) : nullptr;
        return input != nullptr ? parse_kernel(input, DATEOID) : nullptr;
    }
    case F_NUMERIC_JSONB:
    case F_INT2_JSONB:
    case F_INT4_JSONB:
    case F_INT8_JSONB:
    case F_FLOAT8_JSONB:
    case F_BOOL_JSONB: {
        Locator *place = compiler.place(call.argument(0));
        return place != nullptr ? value_kernel(*place, {Reading::Rule::Cast, call.type}) : nullptr;
    }
    default:
        return nullptr;
    }
}

Kernel *io_cast_kernel(Compiler &compiler, const CoerceViaIO *cast, Stage &stage) {
    Node *source = bare(pg::as_node(cast->arg));
    if (form_of(exprType(source)) != Form::Text || form_of(cast->resulttype) == Form::None)
        return nullptr;
    // A stored number need not become text on its way.
    if (Locator *place = compiler.text_place(source))
        return value_kernel(*place, {Reading::Rule::Text, cast->resulttype});
    Kernel *text = compiler.kernel(source, stage);
    return text != nullptr ? parse_kernel(text, cast->resulttype) : nullptr;
}

} // namespace jsonlake::scan
