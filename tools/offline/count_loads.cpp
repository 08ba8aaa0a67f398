/* A plugin for Oclgrind. After each launch it prints the bytes that were loaded from read-only buffers, the
 * work-groups that ran, and those that the launch had. With --quick, only two run. */
#include <oclgrind/Context.h>
#include <oclgrind/KernelInvocation.h>
#include <oclgrind/Memory.h>
#include <oclgrind/Plugin.h>

using namespace oclgrind;

namespace {

class LoadCounter : public Plugin {
  public:
    using Plugin::Plugin;

    bool isThreadSafe() const override {
        return false;
    }

    void kernelBegin(const KernelInvocation *) override {
        bytes = groups = 0;
    }

    void workGroupBegin(const WorkGroup *) override {
        groups++;
    }

    void memoryLoad(const Memory *memory, const WorkItem *, size_t address, size_t size) override {
        count(memory, address, size);
    }

    void memoryLoad(const Memory *memory, const WorkGroup *, size_t address, size_t size) override {
        count(memory, address, size);
    }

    void kernelEnd(const KernelInvocation *launch) override {
        std::printf("loaded %zu %zu %zu\n", bytes, groups, launch->getNumGroups().x);
    }

  private:
    void count(const Memory *memory, size_t address, size_t size) {
        if (memory->getAddressSpace() == AddrSpaceGlobal && memory->isAddressValid(address, size) &&
            memory->getBuffer(address)->flags & CL_MEM_READ_ONLY)
            bytes += size;
    }

    size_t bytes = 0, groups = 0;
};

std::map<Context *, std::unique_ptr<LoadCounter>> counters;

} // namespace

extern "C" void initializePlugins(Context *context) {
    context->registerPlugin((counters[context] = std::make_unique<LoadCounter>(context)).get());
}

extern "C" void releasePlugins(Context *context) {
    context->unregisterPlugin(counters[context].get());
    counters.erase(context);
}
