#pragma once

#include "infer/reading.h"

namespace amble::infer {

/// Joins the tail that decodes the head of `reading.task`, and leaves an ordinary task.
void decode_head(Reading& reading);

/// Gives `reading` a task that has faced the trial, and the preprocessing that `statement` leaves
/// open. Returns whether the photos confirm where the boxes are. Throws a bad_task Error, with the
/// evidence, if the task fails or none is found.
bool settle(Reading& reading, const Statement& statement);

}  // namespace amble::infer
