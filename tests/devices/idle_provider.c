/* An execution provider for ONNX Runtime that takes no node, so that all would fall to the CPU. */
#include <onnxruntime_c_api.h>

#define EXPORTED __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))

static const OrtEpApi* api;

static const char* provider_name(UNUSED const OrtEp* self) {
  return "IdleExecutionProvider";
}

static OrtStatus* take_nothing(UNUSED OrtEp* self, UNUSED const OrtGraph* graph,
                               UNUSED OrtEpGraphSupportInfo* support) {
  return NULL;
}

static const char* factory_name(UNUSED const OrtEpFactory* self) {
  return provider_name(NULL);
}

static const char* version(UNUSED const OrtEpFactory* self) {
  return "1.0.0";
}

static uint32_t vendor_id(UNUSED const OrtEpFactory* self) {
  return 0;
}

static bool uses_streams(UNUSED const OrtEpFactory* self) {
  return false;
}

static OrtStatus* no_data_transfer(UNUSED OrtEpFactory* self, OrtDataTransferImpl** transfer) {
  *transfer = NULL;
  return NULL;
}

static OrtStatus* offer_first_device(OrtEpFactory* self, const OrtHardwareDevice* const* hardware,
                                     UNUSED size_t hardware_count, OrtEpDevice** devices,
                                     UNUSED size_t room, size_t* count) {
  *count = 1;
  return api->CreateEpDevice(self, hardware[0], NULL, NULL, devices);
}

static OrtStatus* create(UNUSED OrtEpFactory* self, UNUSED const OrtHardwareDevice* const* hardware,
                         UNUSED const OrtKeyValuePairs* const* metadata, UNUSED size_t count,
                         UNUSED const OrtSessionOptions* options, UNUSED const OrtLogger* logger,
                         OrtEp** result) {
  static OrtEp provider = {.ort_version_supported = ORT_API_VERSION,
                           .GetName = provider_name,
                           .GetCapability = take_nothing};
  *result = &provider;
  return NULL;
}

static void release(UNUSED OrtEpFactory* self, UNUSED OrtEp* provider) {}

EXPORTED OrtStatus* CreateEpFactories(UNUSED const char* name, const OrtApiBase* base,
                                      UNUSED const OrtLogger* logger, OrtEpFactory** factories,
                                      UNUSED size_t room, size_t* count) {
  static OrtEpFactory factory = {.ort_version_supported = ORT_API_VERSION,
                                 .GetName = factory_name,
                                 .GetVendor = factory_name,
                                 .GetSupportedDevices = offer_first_device,
                                 .CreateEp = create,
                                 .ReleaseEp = release,
                                 .GetVendorId = vendor_id,
                                 .GetVersion = version,
                                 .CreateDataTransfer = no_data_transfer,
                                 .IsStreamAware = uses_streams};
  api = base->GetApi(ORT_API_VERSION)->GetEpApi();
  factories[0] = &factory;
  *count = 1;
  return NULL;
}

EXPORTED OrtStatus* ReleaseEpFactory(UNUSED OrtEpFactory* factory) {
  return NULL;
}
