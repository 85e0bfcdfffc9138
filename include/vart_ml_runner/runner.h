#pragma once

// AMD's vart::Runner API over Amble packages. It compiles as C++17. docs/reference/vart.md says
// what differs.

// Programs written for AMD's header count on it to include these.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "vart_ml_utils/vart_ml_log.h"

namespace vart {

enum class DataType {
  UNKNOWN,
  BOOLEAN,
  INT8,
  UINT8,
  INT16,
  UINT16,
  BF16,
  FP16,
  INT32,
  UINT32,
  FLOAT32,
  INT64,
  UINT64,
};

/// The runner owns these. Its setters update them in place.
struct vart_ml_tensor_t {
  std::string name;
  std::size_t size = 0;                ///< Elements of one sample.
  std::size_t nbytes = 0;              ///< Bytes of one sample that is not in native format.
  std::size_t native_size = 0;         ///< Bytes of one native sample, padding included.
  std::vector<std::uint32_t> shape;    ///< With the batch first, in the selected shape format.
  std::vector<std::uint32_t> strides;  ///< In bytes.
  float coeff = 0;                     ///< A code is its value times this. 0 if that does not hold.
  DataType data_type = DataType::FLOAT32;
  std::uint32_t big_pixel = 1;  ///< Native channels come in groups of this many.
};

using npu_tensor_t = vart_ml_tensor_t;

template <typename InputType, typename OutputType = InputType>
class BaseRunner {
 public:
  virtual ~BaseRunner() = default;

  /// Returns the job's id and a status.
  virtual std::pair<std::uint32_t, int> execute_async(InputType input, OutputType output) = 0;
  virtual int execute(InputType input, OutputType output, int jobid) = 0;

  /// `timeout` is in milliseconds; a negative one waits for ever. A negative `jobid` waits for any
  /// one job, except that wait(-1, -1) waits for all and returns the first error among them.
  virtual int wait(int jobid, int timeout = -1) = 0;
};

/// Every int that is returned is a vart_ml_error_id. Setters refuse until every job has been
/// waited for, and refuse the tensors of host graphs. A refusal changes nothing.
class AMBLE_API Runner : public BaseRunner<const void**, void**> {
 public:
  /// Opens a package, or its unpacked folder, on the device that AMBLE_DEVICE names, by default
  /// the emulator. The formats are "NHWC", "NCHW" or "default". With `aie_only`, the runner's
  /// tensors are those of the device's program. Throws std::runtime_error.
  static std::unique_ptr<Runner> create_runner(
      const std::string& model_path, const std::string& in_shape_format = "NHWC",
      const std::string& out_shape_format = "NHWC",
      const std::optional<std::vector<std::string>>& output_names = std::nullopt,
      bool aie_only = false);

  /// Tensor n of sample b is entry b * N + n. The entries of an unused sample are null, or 0.
  /// Physical addresses must lie in buffers from malloc_buffer, and hold native data.
  std::pair<std::uint32_t, int> execute_async(const void** input, void** output) override = 0;
  virtual std::pair<std::uint32_t, int> execute_async(const std::uint64_t* input,
                                                      std::uint64_t* output) = 0;
  /// Both block, and neither uses `jobid`.
  int execute(const void** input, void** output, int jobid = -1) override = 0;
  virtual int execute(const std::uint64_t* input, std::uint64_t* output, int jobid = -1) = 0;

  virtual std::string get_model_name() = 0;
  virtual std::size_t get_batch_size() = 0;
  virtual std::vector<const npu_tensor_t*> get_input_tensors() = 0;
  virtual std::vector<const npu_tensor_t*> get_output_tensors() = 0;
  /// Null if there is none.
  virtual const npu_tensor_t* get_tensor(const std::string& name) = 0;

  /// If true, the device uses native data where it lies, until the job ends, and not a copy.
  virtual int set_input_cacheable_attribute(bool value) = 0;
  virtual int set_output_cacheable_attribute(bool value) = 0;

  /// Null if the bank is full or does not exist. The destructor frees what is left.
  virtual void* malloc_buffer(std::uint64_t size, std::uint8_t ddr = 0) = 0;
  virtual void free_buffer(void* buffer_ptr) = 0;
  /// 0 for a pointer outside the buffers of malloc_buffer.
  virtual std::uint64_t get_physical_addr(void* buffer_ptr) = 0;
  virtual std::uint8_t get_nb_ddrs() = 0;

  virtual std::vector<std::uint32_t> get_shape(const npu_tensor_t* tensor,
                                               bool include_batch_size = false) = 0;
  virtual std::string get_shape_format(const npu_tensor_t* tensor) = 0;
  virtual std::string get_native_shape_format(const npu_tensor_t* tensor) = 0;
  virtual int set_shape_format(const npu_tensor_t* tensor, std::string format) = 0;
  virtual int set_input_shape_formats(std::string format) = 0;
  virtual int set_output_shape_formats(std::string format) = 0;

  virtual DataType get_data_type(const npu_tensor_t* tensor) = 0;
  virtual DataType get_native_data_type(const npu_tensor_t* tensor) = 0;
  virtual int set_data_type(const npu_tensor_t* tensor, DataType data_type) = 0;
  virtual int set_input_data_types(DataType data_type) = 0;
  virtual int set_output_data_types(DataType data_type) = 0;

  virtual std::size_t get_type_size(const npu_tensor_t* tensor) = 0;
  virtual std::size_t get_size(const npu_tensor_t* tensor) = 0;
  virtual std::size_t get_native_size(const npu_tensor_t* tensor) = 0;

  /// 0: not native. 1: native, at a pointer. 2: native, at a physical address.
  virtual int set_native_format(const npu_tensor_t* tensor, int format) = 0;
  virtual int set_input_native_formats(int format) = 0;
  virtual int set_output_native_formats(int format) = 0;

  /// In bytes, the batch's included. A new shape format or data type packs them again.
  virtual std::vector<std::uint32_t> get_strides(const npu_tensor_t* tensor) = 0;
  virtual int set_strides(const npu_tensor_t* tensor, std::vector<std::uint32_t> strides) = 0;
};

}  // namespace vart

using vart::npu_tensor_t;
