#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <utility>

#include "devices/python/channel.h"

namespace amble::devices {

/// A Python interpreter that this process started. It is asked to end, and waited for, when this
/// object is destroyed.
class AMBLE_INTERNAL PythonProcess {
 public:
  PythonProcess(Channel control, pid_t id) : control_(std::move(control)), id_(id) {}
  PythonProcess(const PythonProcess&) = delete;
  PythonProcess& operator=(const PythonProcess&) = delete;
  ~PythonProcess();

  const Channel& control() const { return control_; }

 private:
  Channel control_;
  pid_t id_;
};

/// The interpreter for work that needs Python: the one in AMBLE_PYTHON, or else the default.
AMBLE_INTERNAL std::string python_interpreter();

/// The default is "python3" until a process that is Python names its own, as it starts.
AMBLE_INTERNAL void set_default_interpreter(std::string path);

/// Calls `serve(argument)` of a module of the package `amble`, in a new process. That finds its end
/// of the channel as `control_descriptor`, and must first send an empty text. What it prints goes
/// to standard error, so that a vendor's chatter cannot end up among a command's results.
///
/// Null if the interpreter cannot be started, or lacks the package.
AMBLE_INTERNAL std::shared_ptr<PythonProcess> start_python(const std::string& interpreter,
                                                           const std::string& module,
                                                           const std::string& argument);

}  // namespace amble::devices
