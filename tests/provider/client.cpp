// A C++ program for ONNX Runtime that takes Ingot as a plugin. Its arguments are those two libraries and digits.onnx.
#define ORT_API_MANUAL_INIT
#include <dlfcn.h>
#include <onnxruntime_cxx_api.h>

#include <iostream>

int main(int argc, char** argv) {
  void* const library = argc == 4 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  if (library == nullptr) return 2;
  Ort::InitApi(reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"))()->GetApi(23));

  Ort::Env environment;
  environment.RegisterExecutionProviderLibrary("Ingot", argv[2]);
  std::vector<Ort::ConstEpDevice> devices = environment.GetEpDevices();
  std::erase_if(devices, [](Ort::ConstEpDevice device) { return std::string_view(device.EpName()) != "Ingot"; });
  Ort::SessionOptions options;
  options.AppendExecutionProvider_V2(environment, devices, Ort::KeyValuePairs());
  options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
  Ort::Session session(environment, argv[3], options);

  const std::array<int64_t, 4> shape = {2, 1, 8, 8};
  const Ort::AllocatorWithDefaultOptions allocator;
  Ort::Value image = Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());
  std::fill_n(image.GetTensorMutableData<float>(), 2 * 8 * 8, 0.25F);
  const char* const input = "image";
  const std::string name = session.GetOutputNames().at(0);
  const char* const output = name.c_str();
  const std::vector<Ort::Value> results = session.Run(Ort::RunOptions(), &input, &image, 1, &output, 1);
  for (int k = 0; k < 2 * 10; ++k) std::cout << results[0].GetTensorData<float>()[k] << '\n';
}
