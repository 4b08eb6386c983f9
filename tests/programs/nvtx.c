/* Uses each kind of NVTX call. With LINKED it calls a library's, and not the header's own. */
#ifdef LINKED
#define NVTX_NO_IMPL
#endif
#include <nvtx3/nvToolsExt.h>

#include <unistd.h>

static nvtxEventAttributes_t named(nvtxMessageType_t type, nvtxMessageValue_t message)
{
	return (nvtxEventAttributes_t){ NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
		                        .messageType = type, .message = message };
}

int main(void)
{
	nvtxEventAttributes_t ascii =
		named(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){ .ascii = "attributes" });

	nvtxRangePushA("outer");
	nvtxRangePushW(L"wide \u00e9\u4e16\U0001f600");
	usleep(20000);
	nvtxRangePop();

	nvtxRangeId_t started = nvtxRangeStartA("started");

	nvtxMarkEx(&ascii);
	nvtxRangePop();
	usleep(10000);
	nvtxRangeEnd(started);

	nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
	nvtxEventAttributes_t registered =
		named(NVTX_MESSAGE_TYPE_REGISTERED,
	              (nvtxMessageValue_t){
			      .registered = nvtxDomainRegisterStringA(domain, "registered") });

	nvtxDomainRangePushEx(domain, &registered);
	nvtxDomainRangePop(domain);
	nvtxRangePushA("never ends");
	return 0;
}
