/* What the networks' kernels do along one line: a template, for each_real.h. A team shares the
 * line: one CPU thread with vectors, or a block of GPU threads. Its backend defines
 *
 *     mw_line                      with `plan`, the line's `start` and its `count` of elements
 *     LINE_FUNCTION                the qualifiers of these functions
 *     EACH, EACH_SUM(a...), EACH_MAX(a)
 *                                  loops of `i` over this member's share, and what they accumulate
 *     TEAM_SUM(a), TEAM_PEAK(a)     all members' `a`, merged; every member must come to these
 *     LONG_SUM                     a type in which a member's share adds up without losing terms
 *     IS_LEADER                    true for one member
 *     GET(k), SET(k, value)        operand k at `i`
 *     KEEP(value), KEPT(again)     a value from an earlier loop: left in operand 0, or made again
 */

/* An operand that has one element for the whole line. */
#define WHOLE(k) line.plan->elements.data[k], line.plan->elements.dtypes[k], line.start.of[k]
#define EPSILON ((T)line.plan->epsilon)

/* A NaN is passed over here, and comes out of the sum. */
LINE_FUNCTION T TYPED(mw_line_peak)(mw_line line) {
    T peak = -INFINITY;
    EACH_MAX(peak) {
        T value = GET(1);
        peak = value > peak ? value : peak;
    }
    return TEAM_PEAK(peak);
}

LINE_FUNCTION T TYPED(mw_line_sum_exp)(mw_line line, T peak, bool keep) {
    LONG_SUM total = 0;
    EACH_SUM(total) {
        T term = MATH(exp)(GET(1) - peak);
        if (keep)
            KEEP(term);
        total += term;
    }
    return (T)TEAM_SUM(total);
}

LINE_FUNCTION void TYPED(mw_line_normalise_exp)(mw_line line, T peak) {
    T total = TYPED(mw_line_sum_exp)(line, peak, true);
    T scale = total == 0 ? 0 : 1 / total;
    EACH {
        SET(0, KEPT(MATH(exp)(GET(1) - peak)) * scale);
    }
}

LINE_FUNCTION void TYPED(mw_softmax)(mw_line line) {
    TYPED(mw_line_normalise_exp)(line, TYPED(mw_line_peak)(line));
}

LINE_FUNCTION void TYPED(mw_safe_softmax)(mw_line line) {
    T peak = TYPED(mw_line_peak)(line);
    TYPED(mw_line_normalise_exp)(line, peak == -INFINITY ? 0 : peak);
}

/* In two subtractions, so that large logits keep their precision. */
LINE_FUNCTION void TYPED(mw_log_softmax)(mw_line line) {
    T peak = TYPED(mw_line_peak)(line);
    T log_total = MATH(log)(TYPED(mw_line_sum_exp)(line, peak, false));
    EACH {
        SET(0, (GET(1) - peak) - log_total);
    }
}

LINE_FUNCTION void TYPED(mw_softmax_backward)(mw_line line) {
    T total = 0;
    EACH_SUM(total) {
        total += GET(1) * GET(2);
    }
    total = TEAM_SUM(total);
    EACH {
        SET(0, (GET(1) - total) * GET(2));
    }
}

LINE_FUNCTION void TYPED(mw_log_softmax_backward)(mw_line line) {
    T total = 0;
    EACH_SUM(total) {
        total += GET(1);
    }
    total = TEAM_SUM(total);
    EACH {
        SET(0, GET(1) - MATH(exp)(GET(2)) * total);
    }
}

LINE_FUNCTION void TYPED(mw_cross_entropy)(mw_line line) {
    const mw_lines *plan = line.plan;
    int64_t target = mw_line_target(plan, line.start);
    T loss = 0;
    if (target >= 0) {
        T peak = TYPED(mw_line_peak)(line);
        T chosen = TYPED(mw_load)(plan->elements.data[1], plan->elements.dtypes[1],
                                  line.start.of[1] + target * plan->inner.strides[0].of[1]);
        loss = MATH(log)(TYPED(mw_line_sum_exp)(line, peak, false)) - (chosen - peak);
    }
    if (IS_LEADER)
        TYPED(mw_store)(WHOLE(0), loss);
}

LINE_FUNCTION void TYPED(mw_cross_entropy_backward)(mw_line line) {
    int64_t target = mw_line_target(line.plan, line.start);
    T grad = target < 0 ? 0 : TYPED(mw_load)(WHOLE(3));
    T peak = TYPED(mw_line_peak)(line);
    T scale = 1 / TYPED(mw_line_sum_exp)(line, peak, true);
    EACH {
        T chance = KEPT(MATH(exp)(GET(1) - peak)) * scale;
        SET(0, (i == target ? chance - 1 : chance) * grad);
    }
}

LINE_FUNCTION T TYPED(mw_line_mean)(mw_line line, int k) {
    T total = 0;
    EACH_SUM(total) {
        total += GET(k);
    }
    return TEAM_SUM(total) / (T)line.count;
}

/* What scales the distances from `mean` to a mean square of 1. */
LINE_FUNCTION T TYPED(mw_line_unit)(mw_line line, int k, T mean) {
    T total = 0;
    EACH_SUM(total) {
        T apart = GET(k) - mean;
        total += apart * apart;
    }
    return 1 / MATH(sqrt)(TEAM_SUM(total) / (T)line.count + EPSILON);
}

LINE_FUNCTION void TYPED(mw_layer_norm)(mw_line line) {
    T mean = TYPED(mw_line_mean)(line, 1);
    T unit = TYPED(mw_line_unit)(line, 1, mean);
    EACH {
        SET(0, (GET(1) - mean) * unit * GET(2) + GET(3));
    }
}

LINE_FUNCTION void TYPED(mw_rms_norm)(mw_line line) {
    T unit = TYPED(mw_line_unit)(line, 1, 0);
    EACH {
        SET(0, GET(1) * unit * GET(2));
    }
}

/* The operands are two results, grad, the input and the weight. */
LINE_FUNCTION void TYPED(mw_line_norm_backward)(mw_line line, bool centred) {
    T mean = centred ? TYPED(mw_line_mean)(line, 3) : 0;
    T unit = TYPED(mw_line_unit)(line, 3, mean);
    T shift = 0;
    T stretch = 0;
    EACH_SUM(shift, stretch) {
        T grad = GET(2) * GET(4);
        shift += grad;
        stretch += grad * ((GET(3) - mean) * unit);
    }
    shift = centred ? TEAM_SUM(shift) / (T)line.count : 0;
    stretch = TEAM_SUM(stretch) / (T)line.count;
    EACH {
        T grad = GET(2);
        T normal = (GET(3) - mean) * unit;
        SET(0, (grad * GET(4) - shift - normal * stretch) * unit);
        SET(1, grad * normal);
    }
}

LINE_FUNCTION void TYPED(mw_layer_norm_backward)(mw_line line) {
    TYPED(mw_line_norm_backward)(line, true);
}

LINE_FUNCTION void TYPED(mw_rms_norm_backward)(mw_line line) {
    TYPED(mw_line_norm_backward)(line, false);
}

#undef WHOLE
#undef EPSILON
