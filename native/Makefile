# Run by scripts/build.ts, which finds the folder that holds cuda.h and passes it as CUDA_INCLUDE.
# CUPTI_INCLUDE is the folder of CUPTI's headers. Without them, the addon cannot record traces.

BUILD := ../build/native
ADDON := ../dist/kernel_lens.node
LIBRARY := ../dist/libkernel_lens.so
CORE := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard core/*.cpp))
OBJECTS := $(CORE) $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard addon/*.cpp))

CXXFLAGS ?= -O2
FLAGS := -std=c++17 -fPIC -fvisibility=hidden -pthread -Wall -Wextra -MMD -MP \
  -DNAPI_VERSION=8 -DNAPI_CPP_EXCEPTIONS \
  -isystem ../node_modules/node-addon-api -isystem ../node_modules/node-api-headers/include \
  -idirafter "$(CUDA_INCLUDE)" $(if $(CUPTI_INCLUDE),-idirafter "$(CUPTI_INCLUDE)")

all: $(ADDON) $(LIBRARY)

$(ADDON): $(OBJECTS)
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -shared -pthread -o $@ $^ -ldl

# For the Python runner, whose interpreter may have loaded an older C++ library.
$(LIBRARY): $(CORE)
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -shared -pthread -static-libstdc++ -Wl,--exclude-libs,ALL -o $@ $^ -ldl

$(BUILD)/%.o: %.cpp Makefile
	@mkdir -p $(@D)
	$(CXX) $(FLAGS) $(CXXFLAGS) -c -o $@ $<

$(BUILD)/core/harness.o: kernels/harness.ptx

# Rewritten only when it changes, so that headers installed later are noticed.
$(BUILD)/core/recorder.o: $(BUILD)/cupti-include.txt
$(BUILD)/cupti-include.txt: FORCE
	@mkdir -p $(@D)
	@echo "$(CUPTI_INCLUDE)" | cmp -s - $@ || echo "$(CUPTI_INCLUDE)" > $@
FORCE:

-include $(OBJECTS:.o=.d)
